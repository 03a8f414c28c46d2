// The kernels on either side of cuFFT. One windows and gathers its rows, and the other shifts and scatters its results.
#pragma once

#include "lib/dsp/fft/fft_rows.rtc.cuh"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// Deals out the points of rows of Length, of which Inner are interleaved at one end and none at the other. A warp then
/// takes a few neighbouring points of a few neighbouring rows, so that both ends use whole sectors of memory.
template <std::int64_t Length, std::int64_t Inner>
struct RowWalk {
  using Job = FftJob;
  static constexpr int threads = 256, min_blocks = 2;
  static constexpr int turns = 4;
  static constexpr int rows_at_once = Inner == 1 ? 1 : Inner == 2 ? 2 : Inner < 16 ? 4 : 16;
  static constexpr int points_at_once = Inner == 1 ? 1 : Length < 8 ? Length : 8;

  /// Calls write(row, point, read(row, point)) for all. A thread does several reads before their writes.
  template <class Read, class Write>
  static __device__ __forceinline__ void copy(std::int64_t rows, Read read, Write write) {
    constexpr std::uint64_t patch = rows_at_once * points_at_once;
    constexpr std::uint64_t patches = divide_up(Length, points_at_once);
    const std::uint64_t count = divide_up(rows, rows_at_once) * patches * patch;
    for (std::uint64_t first = std::uint64_t{blockIdx.x} * threads * turns + threadIdx.x; first < count;
         first += std::uint64_t{gridDim.x} * threads * turns) {
      std::array<std::int64_t, turns> row, point;
      std::array<decltype(read(0, 0)), turns> values;
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        const std::uint64_t index = first + turn * threads;
        row[turn] = index / patch / patches * rows_at_once + index / points_at_once % rows_at_once;
        point[turn] = index / patch % patches * points_at_once + index % points_at_once;
        values[turn] = read(std::min(row[turn], rows - 1), std::min(point[turn], Length - 1));
      }
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        if (row[turn] < rows && point[turn] < Length) write(row[turn], point[turn], values[turn]);
      }
    }
  }
};

/// With ToReal, the rows are the one-sided spectra of Plan::out.length real samples.
template <class Load, class Plan, bool ToReal>
struct GatherFftRows : RowWalk<Plan::in.length, Plan::in.inner> {
  static __device__ void run(const FftJob& job) {
    using Value = typename Load::Out;
    constexpr std::int64_t rows_per_step = Plan::in.rows_per_step;
    const auto read = [&](std::int64_t index, std::int64_t point) {
      const FftInputRow<Load, Plan> row(job, index % rows_per_step, point);
      return row.template at<false>(index / rows_per_step, 0);
    };
    GatherFftRows::copy(job.steps * rows_per_step, read, [&](std::int64_t index, std::int64_t point, Value value) {
      if constexpr (ToReal) {
        if (point == 0 || 2 * point == Plan::out.length) value.im = 0;
      }
      static_cast<Value*>(job.out)[index * Plan::in.length + point] = value;
    });
  }
};

template <class Store, class Plan>
struct ScatterFftRows : RowWalk<Plan::out.bins, Plan::out.inner> {
  static __device__ void run(const FftJob& job) {
    using Value = typename Store::In;
    constexpr std::int64_t rows_per_step = Plan::out.rows_per_step;
    const auto read = [&](std::int64_t index, std::int64_t bin) {
      return static_cast<const Value*>(job.in)[index * Plan::out.bins + bin];
    };
    ScatterFftRows::copy(job.steps * rows_per_step, read, [&](std::int64_t index, std::int64_t bin, Value value) {
      const FftOutputRow<Store, Plan> row(job, index % rows_per_step, bin);
      row.write(index / rows_per_step, 0, row.result(index / rows_per_step, 0, value));
    });
  }
};

}  // namespace millrace
