// The state on the GPU of a stage that reduces over time.
#pragma once

#include <array>
#include <deque>

#include "lib/dsp/quantise.hpp"
#include "lib/dsp/reduce/passes.cuh"
#include "lib/gaps/reduction_gaps.hpp"

namespace millrace {

/// Each lane's copy on the GPU of its block's ReductionGaps.
class GpuReductionGaps {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }

  void upload(const ReductionGaps& gaps, const GpuBlock& block, RunOutput& to) {
    if (has_gaps(block.last_input())) to.filter.shares = lanes_[block.lane()][0].upload(gaps.shares, block.stream());
    if (gaps.corrections.end() > 0) to.corrections = lanes_[block.lane()][1].upload(gaps.corrections, block.stream());
  }

  /// For reduce_values.
  DeviceBuffer& spare(const GpuBlock& block) { return lanes_[block.lane()][2]; }

 private:
  std::deque<std::array<DeviceBuffer, 3>> lanes_;
};

/// Holds the totals of a run from one block to the next. Blocks use it one at a time and in order, so lanes share it.
class GpuAccumulator {
 public:
  /// Declares about what allocate takes, if each frame gives 1 / `frames_per_row` rows to reduce.
  static void declare_memory(Setup& setup, std::int64_t width, std::int64_t frames_per_row = 1) {
    const std::int64_t row_bytes = width * max_total_bytes;
    setup.allocates(2 * row_bytes, 0, 2 * row_bytes / rows_per_thread / frames_per_row);
  }

  /// `runs` is the largest that reduce_runs will be given.
  void allocate(Start& start, const GapPolicy& policy, const RowRuns& runs, bool may_clip = false) {
    host_ = start;
    policy_ = policy;
    policy_.is_merged = start.parts() > 1;
    scratch_ = start.allocate<char>(pass_scratch_bytes(runs));
    for (void*& totals : whole_) totals = start.allocate<CompensatedSum>(runs.width);
    if (may_clip) clipped_ = start.gpu_counter("clipped", clipped_warning);
    gaps_.start(start);
  }

  void* scratch() const { return scratch_; }
  DeviceBuffer& spare(const GpuBlock& block) { return gaps_.spare(block); }

  /// Calls `pass` to reduce the block's runs. With gaps it may call it twice: once for the whole values, and once for
  /// all that arrived. Returns the corrections, or null if there are none.
  template <class Pass>
  const SpanTableView<GapCorrection>* reduce(const GpuBlock& block, const RowRuns& runs, Pass pass) {
    turn_ ^= 1;
    RunOutput to{runs, block.output().data, whole_[turn_ ^ 1], whole_[turn_], clipped_};
    if (!open_ && !has_gaps(block.last_input())) {
      pass(to);
      return nullptr;
    }
    const bool had_partial = open_ && open_->has_partial();
    const ReductionGaps gaps = gaps_over_time(policy_, block.last_input(), runs, open_);
    gaps.mark(policy_, host_, block);
    gaps_.upload(gaps, block, to);
    to.filter.components = static_cast<int>(runs.width / Shares::count(policy_.out, ~0U));
    pass(to);
    if (!gaps.has_partial) return to.corrections;
    const std::size_t bytes = runs.width * max_total_bytes;
    if (had_partial) to.carried_in = all_[turn_ ^ 1].reserve(bytes);
    to.carried_out = all_[turn_].reserve(bytes);
    to.filter.takes_partial = true;
    pass(to);
    return to.corrections;
  }

 private:
  Host host_;
  GapPolicy policy_;
  void* scratch_ = nullptr;
  unsigned long long* clipped_ = nullptr;
  // Two rows of totals for the unfinished run. A block reads one and writes the other.
  std::array<void*, 2> whole_{};
  std::array<DeviceBuffer, 2> all_;  ///< The same with partial values too, for a run that has any.
  std::size_t turn_ = 0;
  std::optional<ValidCounts> open_;
  GpuReductionGaps gaps_;
};

}  // namespace millrace
