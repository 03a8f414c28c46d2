// Correlation on the GPU: the mean of x[i] * conj(x[j]) over runs of frames.
#pragma once

#include <millrace/stage.hpp>

#include "lib/dsp/rounding.hpp"
#include "lib/gpu/accumulator.cuh"
#include "lib/jit/fragment_chain.hpp"

namespace millrace {

/// It works in two steps. The first cuts each run into pieces and sums their products, in memory of the block's lane,
/// so blocks may do that side by side. The second adds up the pieces, and takes blocks in order.
class GpuCorrelator {
 public:
  virtual ~GpuCorrelator() = default;

  virtual void declare_memory(Setup& setup, std::int64_t count) const = 0;
  /// Returns the runs that `finish` may give to reduce_runs, at the most.
  virtual RowRuns start(Start& start, const FragmentChain& load, const RowRuns& worst) = 0;
  virtual void sum(const GpuBlock& block, const RowRuns& runs, const RowFilter& filter,
                   const FragmentArguments& load) const = 0;
  virtual void finish(const GpuBlock& block, const RunOutput& to, void* scratch) const = 0;

 protected:
  /// The lanes that a chain usually has. Memory that grows with a block's frames can only be declared for all lanes
  /// together, and scratch will not do, since it grows by whole runs.
  static constexpr std::int64_t usual_lanes = 4;
};

/// Into how many pieces to cut runs.
struct PieceRule {
  std::int64_t least_frames = 1;  ///< The fewest that are worth sums of their own.
  std::int64_t most_frames = 1;   ///< The most that those sums can take.
  std::int64_t wanted = 1;        ///< In a block, to fill the GPU.

  /// For each run. A block that only ends a run has none.
  std::int64_t pieces(const RowRuns& runs) const {
    if (runs.rows == 0) return 0;
    const std::int64_t frames = std::min(runs.count, runs.rows);
    return std::max(divide_up(frames, most_frames), std::min(wanted / runs.size(), frames / least_frames));
  }

  /// In all, of any block up to this one.
  std::int64_t most_pieces(const RowRuns& worst) const {
    const std::int64_t frames = std::min(worst.count, worst.rows);
    return std::max(worst.size() * divide_up(frames, most_frames),
                    std::min(wanted, worst.size() * (frames / least_frames)));
  }
};

}  // namespace millrace
