// Reductions on the CPU of blocks that have gaps. They leave out what was lost, and use the same loops as blocks
// without gaps.
#pragma once

#include <vector>

#include "lib/dsp/reduce/reducer_cpu.hpp"
#include "lib/gaps/reduction_gaps.hpp"

namespace millrace {

/// Reduces over time. Whether a run needs its partly lost values is known only when it ends, so it has two rows of
/// totals. Those of the whole values lie where CpuReducer keeps its own, and those of all values lie in here.
///
/// Lanes may call reduce at once. Calls of join must not overlap, and come in the order of the blocks.
/// A function that returns a count gives the results that it saturated.
class LossyTimeReducer {
 public:
  /// The first two arguments must outlive it.
  LossyTimeReducer(const CpuReducer& reducer, const GapPolicy& policy, int lanes)
      : reducer_(reducer), policy_(policy), lanes_(lanes) {}

  /// Whether the unfinished run has had a gap. Its next block must then be joined here, even if that has none.
  bool has_lossy_run() const { return open_.has_value(); }

  /// As CpuReducer::reduce_runs.
  std::int64_t reduce(const mr_port& input, const RowRuns& runs, int lane, void* scratch, void* out);
  /// As CpuReducer::join. Sets `gaps` to those of the block.
  std::int64_t join(const mr_port& input, const RowRuns& runs, int lane, void* scratch, void* carried, void* out,
                    ReductionGaps& gaps);

 private:
  using TotalsBuffer = std::vector<__int128_t>;  // Large enough and aligned for any Total.

  const CpuReducer& reducer_;
  const GapPolicy& policy_;
  /// For each lane: the totals of all values of the last and the first run, and then the reducer's scratch for one
  /// span.
  std::vector<TotalsBuffer> lanes_;
  TotalsBuffer carried_;
  std::optional<ValidCounts> open_;
};

/// Reduces the middle axis of frames of [outer, length, width]. `totals` is scratch for one frame of results.
std::int64_t reduce_lossy_axis(const CpuValueReducer& reducer, const ReductionGaps& gaps, const mr_port& input,
                               std::int64_t length, void* totals, void* out);

/// Writes the share of each element of `frames` results.
void write_shares(const SpanTable<GapCorrection>& corrections, std::int64_t frames, float* out);

}  // namespace millrace
