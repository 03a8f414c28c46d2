// The correlate stage on the GPU.
#pragma once

#include "lib/dsp/reduce/correlate.cuh"
#include "math/correlate.hpp"
#include "math/time_reduction_cuda.cuh"

namespace millrace {

class CorrelateCuda : public Correlate {
 public:
  void configure(Setup& setup) {
    Correlate::configure(setup);
    // The first pass leaves a row of sums for each run, and one for every rows_per_thread frames of it.
    const std::int64_t frames_per_row = count_ / ((count_ - 1) / rows_per_thread + 1);
    setup.allocates(2 * sums_row_bytes(), 0, sums_row_bytes() / frames_per_row);
    GpuAccumulator::declare_memory(setup, width_, rows_per_thread);
  }

  void start(Start& start) {
    const RowRuns worst = worst_case(start.max_frames());
    const RowRuns summed = even_runs(worst, rows_after_pass(worst));
    sums_ = start.allocate<char>(summed.rows * sums_row_bytes());
    accumulator_.allocate(start, gap_policy_, summed);
  }

  void process(GpuBlock block) {
    const auto* corrections = accumulator_.reduce(block, runs_in(block), [&](const RunOutput& to) {
      with_float_type(reduction_.dtype, [&]<class T>(T) {
        to.filter.shares != nullptr ? correlate<T, true>(block, to) : correlate<T, false>(block, to);
      });
    });
    if (gives_weights_) write_weights(block, corrections);
  }

 private:
  std::int64_t sums_row_bytes() const { return width_ * reduction_.dtype.real().bytes(); }

  template <class T, bool Filtered>
  void correlate(const GpuBlock& block, const RunOutput& to) const {
    using Reducer = FloatSum<RealOf<T>>;
    const SumProducts<T, Filtered> first{
        shape_, to.runs, rows_after_pass(to.runs), block.in<T>().data(), static_cast<T*>(sums_), to.filter};
    const RowRuns summed = even_runs(to.runs, first.rows_left);
    launch_each(block.stream(), summed.rows * shape_.outer * first.tiles() * first.tiles() * shape_.inner, first);
    reduce_runs(block.stream(), Reducer{true, rows_per_thread},
                ColumnReader<Reducer, true>{static_cast<const RealOf<T>*>(sums_), summed}, accumulator_.scratch(), to);
  }

  void* sums_ = nullptr;
  GpuAccumulator accumulator_;
};

}  // namespace millrace
