// The parameters and shape rules that integrate and correlate share.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/reduce/reducer.hpp"
#include "lib/gaps/reduction_gaps.hpp"

namespace millrace {

class TimeReduction {
 protected:
  void describe_count(Description& stage);
  void declare_steps(Setup& setup, Stream out);
  RowRuns runs_in(const Block& block) const {
    return {count_, width_, block.input().frames, block.input().position % count_, block.output().frames};
  }
  RowRuns worst_case(std::int64_t frames) const { return RowRuns::worst_case(count_, width_, frames); }

  Reduction reduction_{"mean"};
  std::int64_t count_ = 1;
  std::int64_t width_ = 1;  ///< Real values in an output frame.
  std::string tail_ = "drop";
  bool gives_weights_ = false;
  GapPolicy gap_policy_;
  Host host_;
};

}  // namespace millrace
