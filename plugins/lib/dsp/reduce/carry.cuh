// The state on the GPU of a stage that reduces over time.
#pragma once

#include <array>
#include <deque>

#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

/// Each lane's copies of a block's Coverage.
class DeviceCoverage {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }

  void upload(const Coverage& coverage, const GpuBlock& block, RunOutput& to) {
    if (has_gaps(block.last_input())) to.filter.shares = lanes_[block.lane()][0].upload(coverage.shares, block);
    if (coverage.verdicts.end() > 0) to.verdicts = lanes_[block.lane()][1].upload(coverage.verdicts, block);
  }

 private:
  std::deque<std::array<DeviceBuffer, 2>> lanes_;
};

/// Its blocks run in order, so the lanes share one scratch.
class Carry {
 public:
  /// For the largest runs that reduce_runs will be given.
  void allocate(Start& start, const Averaging& how, const Segments& runs, bool may_clip = false) {
    host_ = start;
    how_ = how;
    how_.is_merged = start.parts() > 1;
    scratch_ = start.allocate<char>(pass_scratch_bytes(runs));
    for (void*& totals : whole_) totals = start.allocate<Compensated>(runs.width);
    if (may_clip) clipped_ = start.gpu_counter("clipped", clipped_warning);
    coverage_.start(start);
  }

  void* scratch() const { return scratch_; }

  /// Has `pass` reduce the block's runs, taking the values that its RunOutput's filter does. With gaps it may be
  /// called twice: for the whole values, and for all that were there. Returns the verdicts, if there are any.
  template <class Pass>
  const StretchLookup<Verdict>* reduce(const GpuBlock& block, const Segments& runs, Pass pass) {
    turn_ ^= 1;
    RunOutput to{runs, block.output().data, whole_[turn_ ^ 1], whole_[turn_], clipped_};
    if (!open_ && !has_gaps(block.last_input())) {
      pass(to);
      return nullptr;
    }
    const bool had_partial = open_ && open_->has_partial();
    const Coverage coverage = cover_runs(how_, block.last_input(), runs, open_);
    coverage.mark(how_, host_, block);
    coverage_.upload(coverage, block, to);
    to.filter.components = static_cast<int>(runs.width / Shares::count(how_.out, ~0U));
    pass(to);
    if (!coverage.has_partial) return to.verdicts;
    const std::size_t bytes = runs.width * total_bytes;
    if (had_partial) to.carried_in = all_[turn_ ^ 1].reserve(bytes);
    to.carried_out = all_[turn_].reserve(bytes);
    to.filter.takes_partial = true;
    pass(to);
    return to.verdicts;
  }

 private:
  Host host_;
  Averaging how_;
  void* scratch_ = nullptr;
  unsigned long long* clipped_ = nullptr;
  // The totals of the run that goes on, twice: a block reads one and writes the other.
  std::array<void*, 2> whole_{};
  std::array<DeviceBuffer, 2> all_;  ///< Only while it has partial values.
  std::size_t turn_ = 0;
  std::optional<Presence> open_;
  DeviceCoverage coverage_;
};

}  // namespace millrace
