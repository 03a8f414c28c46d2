// The correlate stage on the GPU.
#pragma once

#include "lib/dsp/correlate/float_products.cuh"
#include "lib/dsp/correlate/integer_products.cuh"
#include "math/correlate.hpp"
#include "math/time_reduction_cuda.cuh"

namespace millrace {

/// A first pass leaves a few rows of sums for each run, which are then reduced as integrate does. Integers skip that
/// second pass where a block is made of whole runs.
class CorrelateCuda : public Correlate {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    std::int64_t frames_per_row = count_ / ((count_ - 1) / rows_per_thread + 1);
    if (takes_integers()) {
      products_.packed = {shape_, samples_.dtype.bits() / 8};
      products_.are_complex = samples_.dtype.is_complex();
      products_.gain = samples_.scale * samples_.scale;
      frames_per_row = std::min(count_, products_.least_piece_frames());
      // Each lane packs its own block, and a chain usually has four.
      const std::int64_t slab_bytes = products_.packed.slab_length() * std::int64_t{sizeof(PackedBytes)};
      setup.batch(batch()).allocates(0, slab_bytes, 4 * slab_bytes / PackedShape::slab_frames);
    }
    setup.allocates(2 * sums_row_bytes(), 0, sums_row_bytes() / frames_per_row);
    GpuAccumulator::declare_memory(setup, width_, takes_integers() ? frames_per_row : rows_per_thread);
  }

  void start(Start& start) {
    const RowRuns worst = worst_case(start.max_frames());
    const RowRuns summed =
        even_runs(worst, takes_integers() ? products_.count_pieces(worst, INT64_MAX) : rows_after_pass(worst));
    sums_ = start.allocate<char>(summed.rows * sums_row_bytes());
    accumulator_.allocate(start, gap_policy_, summed);
    if (!takes_integers()) return;
    products_.tiles = start.upload(products_.list_tiles());
    for (int lane = 0; lane < start.lanes(); ++lane)
      packed_.push_back(
          start.allocate<PackedBytes>(PackedShape::slabs_in(worst.rows) * products_.packed.slab_length()));
  }

  void prepare(GpuBlock block) const {
    if (!takes_integers() || has_gaps(block.input())) return;
    pack(block, {});
    if (!is_done_in_prepare(block)) return;
    IntegerProducts job = job_for(block);
    job.means = block.out<float>().data();
    launch_integer_products(block.stream(), job);
  }

  void process(GpuBlock block) {
    const auto* corrections = accumulator_.reduce(block, runs_in(block), [&](const RunOutput& to) {
      if (takes_integers()) return correlate_integers(block, to);
      with_float_type(reduction_.dtype, [&]<class T>(T) {
        to.filter.shares != nullptr ? correlate_floats<T, true>(block, to) : correlate_floats<T, false>(block, to);
      });
    });
    if (gives_weights_) write_weights(block, corrections);
  }

 private:
  bool takes_integers() const { return !samples_.dtype.is_float(); }
  std::int64_t sums_row_bytes() const { return width_ * (takes_integers() ? 8 : reduction_.dtype.real().bytes()); }

  void pack(const GpuBlock& block, const RowFilter& filter) const {
    launch_pack_samples(block.stream(), products_.packed, products_.are_complex, block.input().data,
                        block.input().frames, filter, packed_[block.lane()]);
  }

  IntegerProducts job_for(const GpuBlock& block) const {
    IntegerProducts job = products_;
    job.in = packed_[block.lane()];
    job.runs = runs_in(block);
    job.pieces = job.count_pieces(job.runs);
    return job;
  }

  bool is_done_in_prepare(const GpuBlock& block) const {
    const IntegerProducts job = job_for(block);
    return !has_gaps(block.input()) && job.runs.carried == 0 && job.runs.finished == job.runs.size() && job.pieces == 1;
  }

  void correlate_integers(const GpuBlock& block, const RunOutput& to) const {
    if (is_done_in_prepare(block)) return;
    if (has_gaps(block.input())) pack(block, to.filter);
    IntegerProducts job = job_for(block);
    job.sums = static_cast<double*>(sums_);
    launch_integer_products(block.stream(), job);
    using Reducer = FloatSum<float>;
    reduce_runs(block.stream(), Reducer{true, job.gain},
                ColumnReader<Reducer, false>{job.sums, even_runs(to.runs, job.pieces)}, accumulator_.scratch(), to);
  }

  template <class T, bool Filtered>
  void correlate_floats(const GpuBlock& block, const RunOutput& to) const {
    using Reducer = FloatSum<RealOf<T>>;
    const SumProducts<T, Filtered> first{
        shape_, to.runs, rows_after_pass(to.runs), block.in<T>().data(), static_cast<T*>(sums_), to.filter};
    const RowRuns summed = even_runs(to.runs, first.rows_left);
    launch_each(block.stream(), summed.rows * shape_.outer * first.tiles() * first.tiles() * shape_.inner, first);
    reduce_runs(block.stream(), Reducer{true, rows_per_thread},
                ColumnReader<Reducer, true>{static_cast<const RealOf<T>*>(sums_), summed}, accumulator_.scratch(), to);
  }

  IntegerProducts products_;
  std::vector<PackedBytes*> packed_;  ///< By lane.
  void* sums_ = nullptr;
  GpuAccumulator accumulator_;
};

}  // namespace millrace
