// The parameters and shape rules of the map stage.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/neighbour.hpp>

#include "lib/configure/named_values.hpp"
#include "lib/configure/planned_rate.hpp"
#include "lib/formats/weights/array.hpp"
#include "lib/gaps/capture_cursor.hpp"
#include "lib/jit/formula_parser.hpp"
#include "lib/jit/frame_clock.hpp"
#include "lib/jit/operand.hpp"
#include "lib/jit/program.hpp"
#include "math/map_coordinates.hpp"
#include "math/map_output.hpp"

namespace millrace {

constexpr std::size_t max_constants = 64;
constexpr std::size_t max_map_inputs = 4;

class Map {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  /// Fuses a map stage on either side into this one's program.
  bool absorb(const Neighbour& neighbour);
  void change(Change& change);

 protected:
  /// Uploads the constants and the broadcast tables.
  void upload_operands(Start& start);

  /// Calls body(first, end, clock) for each stretch of the block's frames that one clock holds for.
  template <class Body>
  void for_each_clock(const Block& block, Body body) const {
    for (const auto& [input, rate] : planned_rates_) rate.check(block.input(input));
    const std::int64_t frames = block.steps();
    if (!reads_clock_) return body(0, frames, FrameClock{});
    CaptureCursor timed(block.input(leading_input_));
    const mr_port& tuned_port = block.input(tuned_input_);
    CaptureCursor tuned(tuned_port);
    for (std::int64_t first = 0, end = 0; first < frames; first = end) {
      const std::int64_t tuned_end = tuned.move_to(block.frame_of(tuned_input_, first));
      end = std::min(timed.move_to(first), tuned_end * operands_[tuned_input_].repeat - tuned_port.phase);
      body(first, end,
           FrameClock{block.input(leading_input_).position, timed->skipped, timed->frame_rate,
                      tuned->center_frequency - tuned_to_});
    }
  }

  Program program_;
  std::vector<Operand> operands_;  ///< The inputs, then the constants, then the coordinates.
  bool single_ = true;             ///< Whether it computes in float.
  Stream out_;

 private:
  Dtype computed() const { return single_ ? dtype_of<float>() : dtype_of<double>(); }
  bool has_constants() const { return constants_ > 0; }
  void add_operand(const std::string& name, Array array, const Operand& operand);
  void parse();
  void use_coordinates(const std::vector<Coordinate>& coordinates, const std::vector<Stream>& inputs);
  void follow_retunes(const std::vector<Coordinate>& coordinates, const std::vector<Stream>& inputs);
  void settle_shape(const std::vector<Stream>& inputs);
  void refuse_unused_constants() const;
  void keep_axes(Setup& setup) const;
  void declare(Setup& setup) const;
  void declare_memory(Setup& setup) const;
  bool needs_table(int operand) const {
    return operands_[operand].source == Operand::Source::memory && operands_[operand].per_frame != out_.elements() &&
           arrays_[operand].values.size() != 1;
  }

  std::string formula_;
  std::optional<Dtype> to_;
  NamedValues constants_given_;
  std::optional<KeptDescription> description_;
  std::vector<Symbol> symbols_;  ///< By operand.
  std::vector<Array> arrays_;    ///< Likewise. An input has only a shape, and so have the others once the run starts.
  int inputs_ = 1;
  int leading_input_ = 0;  ///< The first that is not slow.
  int constants_ = 0;
  Dtype stored_;  ///< The real dtype of the inputs, and of the result unless there is a `to`.
  /// The inputs of which the formula uses an axis that a new rate would stretch.
  std::vector<std::pair<int, PlannedRate>> planned_rates_;
  bool reads_clock_ = false;
  int tuned_input_ = 0;  ///< The input whose frequencies the formula uses.
  double tuned_to_ = 0;  ///< Its centre frequency in the plan.
};

}  // namespace millrace
