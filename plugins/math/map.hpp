#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/neighbour.hpp>

#include "lib/formats/weights/array.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

/// An input or constant, as a formula reads it. Output element e of frame f takes its element
/// f * per_frame + table[e], or with no table, the element of the same number.
struct Operand {
  int components = 1;
  std::int64_t per_frame = 0;  ///< 0 for a constant.
  const std::int64_t* table = nullptr;
  const void* constant = nullptr;

  bool is_scalar_constant() const { return per_frame == 0 && table == nullptr; }
};

constexpr std::size_t max_constants = 64;
constexpr std::size_t max_operands = max_constants + 2;

class Map {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  /// Another formula, on either side, becomes part of its program.
  bool absorb(const Neighbour& neighbour);

 protected:
  /// Puts constants and tables in the stage's place.
  void upload_operands(Start& start);
  const void* data_of(int operand, const Block& block) const {
    return operands_[operand].per_frame == 0 ? operands_[operand].constant : block.input(operand).data;
  }

  Program program_;
  std::vector<Operand> operands_;  ///< The inputs, then the constants.
  bool single_ = true;             ///< Whether it computes in float.
  Stream out_;

 private:
  void refuse_unused_constants(int inputs) const;
  void keep_axes(Setup& setup) const;
  void declare(Setup& setup) const;

  std::string formula_;
  std::optional<Dtype> to_;
  Value constants_given_;
  std::vector<Array> arrays_;  ///< By operand. An input has only a shape.
};

}  // namespace millrace
