// The parameters and shape rules of the map stage.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/neighbour.hpp>

#include "lib/formats/weights/array.hpp"
#include "lib/jit/operand.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

constexpr std::size_t max_constants = 64;
constexpr std::size_t max_operands = max_constants + 2;

class Map {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  /// Fuses a map stage on either side into this one's program.
  bool absorb(const Neighbour& neighbour);

 protected:
  /// Uploads the constants and the broadcast tables.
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
  void declare_memory(Setup& setup) const;
  bool needs_table(int operand) const {
    return operands_[operand].per_frame != out_.elements() && arrays_[operand].values.size() != 1;
  }

  std::string formula_;
  std::optional<Dtype> to_;
  Value constants_given_;
  std::vector<Array> arrays_;  ///< By operand. An input has only a shape.
};

}  // namespace millrace
