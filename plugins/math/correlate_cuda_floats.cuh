// Correlation of floats on the GPU.
#pragma once

#include <bit>

#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/correlate/float_tiling.hpp"
#include "lib/gpu/accumulator.cuh"
#include "lib/jit/runtime_kernel.hpp"
#include "math/correlate_cuda.cuh"

namespace millrace {

/// The sums of a piece are a frame of output, and are reduced as integrate does. Where each piece is a whole run, they
/// are the means themselves.
template <class Real>
class FloatCorrelator final : public GpuCorrelator {
 public:
  FloatCorrelator(Dtype dtype, const CorrelatorShape& shape)
      : shape_(shape),
        width_(shape.products() * dtype.components()),
        tiling_{static_cast<int>(shape.inputs), static_cast<int>(dtype.bytes())},
        rule_{std::clamp<std::int64_t>(8 * shape.inputs, 64, most_frames), most_frames} {}

  void declare_memory(Setup& setup, std::int64_t count) const override {
    const std::int64_t piece_bytes = width_ * std::int64_t{sizeof(Real)};
    setup.allocates(0, 2 * piece_bytes, usual_lanes * piece_bytes / std::min(count, rule_.least_frames));
    GpuAccumulator::declare_memory(setup, width_, rule_.least_frames);
  }

  RowRuns start(Start& start, const FragmentChain& load, const RowRuns& worst) override {
    kernel_ = RuntimeKernel({"lib/dsp/correlate/float_products.rtc.cuh", load.source("Load"),
                             text("SumFloatProducts<Load, ", shape_.outer, ", ", shape_.inputs, ", ", shape_.inner,
                                  ", ", shape_.is_triangle, ">")},
                            start, tiling_.shared_bytes());
    rule_.wanted = std::int64_t{2} * kernel_.resident_blocks() * tiling_.slots() / tiling_.panel_pairs() / matrices();
    const std::int64_t pieces = rule_.most_pieces(worst);
    for (int lane = 0; lane < start.lanes(); ++lane) sums_.push_back(start.allocate<Real>(pieces * width_));
    // No run has more pieces than one that is alone in its block.
    return even_runs(worst, rule_.pieces({worst.count, width_, std::min(worst.count, worst.rows), 0, 0}));
  }

  void sum(const GpuBlock& block, const RowRuns& runs, const RowFilter& filter,
           const FragmentArguments& load) const override {
    const std::int64_t pieces = rule_.pieces(runs);
    const std::int64_t slots = runs.size() * pieces * matrices();
    if (slots > INT32_MAX) fail("a block is too large for its kernel; lower engine.block");
    const bool is_direct = gives_means(block, runs);
    const FloatProductsJob job{block.input().data,
                               is_direct ? block.output().data : sums_[block.lane()],
                               runs,
                               static_cast<unsigned>(pieces),
                               static_cast<int>(piece_frames(runs)),
                               static_cast<unsigned>(slots),
                               static_cast<float>(1 / divisor(runs)),
                               is_direct ? divisor(runs) / static_cast<double>(runs.count) : 1,
                               filter,
                               load};
    kernel_.launch(divide_up(slots, tiling_.slots()) * tiling_.panel_pairs(), job, block.stream());
  }

  void finish(const GpuBlock& block, const RunOutput& to, void* scratch) const override {
    if (gives_means(block, to.runs)) return;
    using Reducer = FloatSum<Real>;
    // A block with no frames still ends a run.
    const RowRuns pieces = to.runs.rows > 0 ? even_runs(to.runs, rule_.pieces(to.runs)) : to.runs;
    const ColumnReader<Reducer, true> sums{sums_[block.lane()], pieces};
    reduce_runs(block.stream(), Reducer{true, divisor(to.runs)}, sums, scratch, to);
  }

 private:
  static constexpr std::int64_t most_frames = std::int64_t{FloatTiling::inner_terms} * FloatTiling::outer_terms;

  std::int64_t matrices() const { return shape_.outer * shape_.inner; }

  bool gives_means(const GpuBlock& block, const RowRuns& runs) const {
    return !has_gaps(block.last_input()) && runs.carried == 0 && runs.rows % runs.count == 0 && rule_.pieces(runs) == 1;
  }

  std::int64_t piece_frames(const RowRuns& runs) const {
    return runs.rows > 0 ? divide_up(std::min(runs.count, runs.rows), rule_.pieces(runs)) : 0;
  }

  /// A piece's sums are divided by at least its length, so that they overflow only if a product does.
  /// That is the same in all blocks, since totals pass from one to the next.
  static double divisor(const RowRuns& runs) {
    return static_cast<double>(std::bit_ceil(static_cast<std::uint64_t>(std::min(runs.count, +most_frames))));
  }

  CorrelatorShape shape_;
  std::int64_t width_;
  FloatTiling tiling_;
  PieceRule rule_;
  RuntimeKernel kernel_;
  std::vector<Real*> sums_;  ///< By lane.
};

}  // namespace millrace
