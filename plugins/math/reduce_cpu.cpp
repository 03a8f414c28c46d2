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
    setup.scratch(lines_ ? line_scratch_bytes(*lines_) : outer_ * width_ * max_total_bytes);
  }

  void start(Start& start) {
    if (lines_) return;
    reducer_ = make_cpu_reducer(reduction_, width_);
    if (reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    const mr_port& in = block.input();
    void* const out = block.output().data;
    const std::optional<ReductionGaps> gaps = has_gaps(in) ? std::optional(find_gaps(block)) : std::nullopt;
    if (gaps) gaps->mark(gap_policy_, host_, block);
    if (lines_)
      return reduce_lines(*lines_, in.data, in.frames, gaps ? &gaps->shares : nullptr, block.scratch<void>(), out);
    const std::int64_t clipped =
        gaps ? reduce_lossy_axis(*reducer_, *gaps, in, length_, block.scratch<void>(), out)
             : reducer_->reduce_runs(in.data, runs_in(block.steps()), block.scratch<void>(), out);
    if (clipped > 0) clipped_.add(clipped);
  }

 private:
  std::unique_ptr<CpuValueReducer> reducer_;
  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("reduce", ReduceCpu)

}  // namespace millrace
