// The parameters and shape rules of the reduce stage.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/reduce/lines.hpp"
#include "lib/dsp/reduce/reducer.hpp"
#include "lib/gaps/reduction_gaps.hpp"

namespace millrace {

class Reduce {
 public:
  void describe(Description& stage);

 protected:
  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);

  RowRuns runs_in(std::int64_t steps) const { return {length_, width_, steps * outer_ * length_, 0, steps * outer_}; }

  ReductionGaps find_gaps(const Block& block) const {
    return gaps_along_axis(gap_policy_, block.input(), static_cast<int>(axis_.number));
  }

  Reduction reduction_{"sum"};
  std::optional<Lines> lines_;  ///< Set if the op needs whole lines, in which case `reduction_` has only its name.
  GapPolicy gap_policy_;
  Host host_;
  std::int64_t outer_ = 1;
  std::int64_t length_ = 1;
  std::int64_t width_ = 1;

 private:
  void describe_values(Stream& stream) const;

  AxisChoice axis_{-1};
  std::optional<std::int64_t> factor_;
};

}  // namespace millrace
