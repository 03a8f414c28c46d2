// What integrate and correlate do alike on the CPU.
#pragma once

#include <millrace/stage/block.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gaps/lossy_reducer_cpu.hpp"
#include "math/time_reduction.hpp"

namespace millrace {

/// `Stage` is Integrate or Correlate. Lanes call prepare at once; process is called for one block at a time, in order.
template <class Stage>
class TimeReductionCpu : public Stage {
 public:
  void start(Start& start) {
    totals_ = start.allocate<char>(totals_bytes());
    if (this->reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
    this->gap_policy_.is_merged = start.parts() > 1;
    lossy_.emplace(*reducer_, this->gap_policy_, start.lanes());
  }

  void prepare(CpuBlock block) {
    const RowRuns runs = this->runs_in(block);
    void* const scratch = block.scratch<void>();
    count_clipped(has_gaps(block.input())
                      ? lossy_->reduce(block.input(), runs, block.lane(), scratch, block.output().data)
                      : reducer_->reduce_runs(block.input().data, runs, scratch, block.output().data));
  }

  void process(CpuBlock block) {
    const RowRuns runs = this->runs_in(block);
    void* const scratch = block.scratch<void>();
    if (!has_gaps(block.input()) && !lossy_->has_lossy_run()) {
      count_clipped(reducer_->join(runs, scratch, totals_, block.output().data));
      if (this->gives_weights_) std::ranges::fill(block.out<float>(1), 1);
      return;
    }
    ReductionGaps gaps;
    count_clipped(lossy_->join(block.input(), runs, block.lane(), scratch, totals_, block.output().data, gaps));
    gaps.mark(this->gap_policy_, this->host_, block);
    if (this->gives_weights_) write_shares(gaps.corrections, block.output().frames, block.out<float>(1).data());
  }

 protected:
  /// Must come before the other calls.
  void use(std::unique_ptr<CpuReducer> reducer) { reducer_ = std::move(reducer); }
  std::int64_t scratch_bytes() const { return reducer_->sizes().scratch_bytes; }
  void declare_memory(Setup& setup) const { setup.scratch(scratch_bytes()).allocates(totals_bytes()); }

 private:
  std::int64_t totals_bytes() const { return this->width_ * reducer_->sizes().total_size; }

  void count_clipped(std::int64_t count) const {
    if (count > 0) clipped_.add(count);
  }

  std::unique_ptr<CpuReducer> reducer_;
  std::optional<LossyTimeReducer> lossy_;
  void* totals_ = nullptr;
  Counter clipped_;
};

}  // namespace millrace
