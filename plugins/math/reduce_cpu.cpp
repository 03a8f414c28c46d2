#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gaps/lossy_reducer_cpu.hpp"
#include "math/reduce.hpp"

namespace millrace {
namespace {

class ReduceCpu : public Reduce {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    setup.scratch(outer_ * width_ * max_total_bytes);
  }

  void start(Start& start) {
    reducer_ = make_cpu_reducer(reduction_, width_);
    if (reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    std::int64_t clipped = 0;
    if (has_gaps(block.input())) {
      const ReductionGaps gaps = find_gaps(block);
      clipped = reduce_lossy_axis(*reducer_, gaps, block.input(), length_, block.scratch<void>(), block.output().data);
      gaps.mark(gap_policy_, host_, block);
    } else {
      clipped =
          reducer_->reduce_runs(block.input().data, runs_in(block.steps()), block.scratch<void>(), block.output().data);
    }
    if (clipped > 0) clipped_.add(clipped);
  }

 private:
  std::unique_ptr<CpuValueReducer> reducer_;
  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("reduce", ReduceCpu)

}  // namespace millrace
