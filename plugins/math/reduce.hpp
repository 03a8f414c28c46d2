// Parameters and shape rules of the stages that reduce.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/neighbours.hpp"
#include "lib/dsp/reduce/reducer.hpp"
#include "lib/dsp/reduce/segments.hpp"

namespace millrace {

/// What integrate and correlate have in common.
class OverTime {
 protected:
  void describe_count(Description& stage);
  void declare_steps(Setup& setup, const Stream& out);
  Segments segments(const Block& block) const { return Segments::in_time(block, count_, width_); }
  Segments worst_case(const Start& start) const { return Segments::worst_case(count_, width_, start.max_frames()); }

  Reduction reduction_{"mean"};
  std::int64_t count_ = 1;
  std::int64_t width_ = 1;  ///< Real values in an output frame.
  std::string tail_ = "drop";
  bool gives_weights_ = false;
  Averaging averaging_;
  Host host_;
};

class Integrate : public OverTime {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  /// A power in front becomes part of the sum.
  bool absorb(const Neighbour& neighbour);
};

/// A frame is [outer, inputs, inner], and its products are [outer, inputs, inputs, inner].
struct Baselines {
  std::int64_t outer = 1;
  std::int64_t inputs = 1;
  std::int64_t inner = 1;
};

class Correlate : public OverTime {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  Baselines baselines_;

 private:
  std::int64_t axis_ = 0;
};

class Reduce {
 public:
  void describe(Description& stage);

 protected:
  /// All of configure but the scratch.
  void lay_out(Setup& setup);
  Segments segments(std::int64_t steps) const { return {length_, width_, steps * outer_ * length_, 0, steps * outer_}; }

  Coverage coverage(const Block& block) const { return cover_axis(averaging_, block.input(), static_cast<int>(axis_)); }

  Reduction reduction_{"sum"};
  Averaging averaging_;
  Host host_;
  std::int64_t axis_ = -1;
  std::int64_t outer_ = 1;
  std::int64_t length_ = 1;
  std::int64_t width_ = 1;
};

}  // namespace millrace
