// An FFT stage's whole work in one kernel: convert, window, transform, and if they are absorbed, power and a sum over
// time.
#pragma once

#include <bit>

#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/dsp/fft/register_fft.cuh"
#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

struct FusedFft {
  static constexpr int threads = 256;
  static constexpr int min_points = 64;
  static constexpr int max_points = threads * points_per_thread;
  /// The most spectra that one thread adds up, since it does so in single precision.
  static constexpr std::int64_t depth = 16;

  // NOLINTNEXTLINE(performance-enum-size): clang-tidy misreads this in CUDA files.
  enum class Input : std::uint8_t { cf32, ci16, ci8, cu8 };

  static bool can_do(const FftLayout& layout) {
    return layout.in_dtype == dtype_of<float>().complex() && !layout.to_real() && layout.in_rotation == 0 &&
           layout.points >= min_points && layout.points <= max_points &&
           std::has_single_bit(static_cast<std::uint64_t>(layout.points)) &&
           layout.taps * layout.in.inner < INT32_MAX / layout.points;
  }
  static Input input_of(Dtype dtype) {
    if (dtype.bits() == 8) return dtype.is_unsigned() ? Input::cu8 : Input::ci8;
    return dtype.bits() == 16 ? Input::ci16 : Input::cf32;
  }

  StridedRows in_rows;
  StridedRows out_rows;
  std::int64_t rows_per_step;
  int taps;
  bool inverse;
  bool gives_power;
  Input input;

  float offset;
  const float* weights;  ///< For each tap and point, with the scale and any shift in them.
  const Cf32* roots;

  const void* in = nullptr;
  std::int64_t valid = 0;  ///< The number of input elements. A kept tail has zeros beyond them.
  void* out = nullptr;
  std::int64_t out_count = 0;  ///< The number of output rows.
  /// If spectra are summed: each run is split into this many parts, and the output is the sum of each part.
  std::int64_t parts = 0;
  RowRuns runs{};
  RowFilter filter{};  ///< Picks the spectra that a sum takes.
};

template <int Length, class From>
__device__ __forceinline__ void load_as(const FusedFft& job, std::int64_t row, int thread, ThreadPoints& x) {
  constexpr int row_threads = Length / points_per_thread;
  const auto inner = static_cast<int>(job.in_rows.inner);
  const std::int64_t first = (inner == 1 ? row * job.in_rows.advance : job.in_rows.start(row)) + thread * inner;
  const From* from = static_cast<const From*>(job.in) + first;
  const float* weights = job.weights + thread;
  if (inner == 1 && job.taps == 1 && first + (Length - row_threads) < job.valid) {
    const auto load = [&](float offset) {
#pragma unroll
      for (int m = 0; m < points_per_thread; ++m)
        x[m] = centred<Cf32>(from[m * row_threads], offset) * weights[m * row_threads];
    };
    // The kernel is bound by its count of instructions, and a constant 0 takes none.
    return job.offset == 0 ? load(0) : load(job.offset);
  }
  const auto left = static_cast<int>(std::clamp<std::int64_t>(job.valid - first, 0, INT32_MAX));
  x = {};
  for (int point = 0; point < job.taps * Length; point += Length) {
    std::array<From, points_per_thread> given;
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) {
      const int at = (point + m * row_threads) * inner;
      given[m] = at < left ? from[at] : From{};
    }
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) {
      if ((point + m * row_threads) * inner < left)
        x[m] = x[m] + centred<Cf32>(given[m], job.offset) * weights[point + m * row_threads];
    }
  }
}

template <int Length>
__device__ __forceinline__ void load_row(const FusedFft& job, std::int64_t row, int thread, ThreadPoints& x) {
  switch (job.input) {
    case FusedFft::Input::cf32: return load_as<Length, Cf32>(job, row, thread, x);
    case FusedFft::Input::ci16: return load_as<Length, Complex<std::int16_t>>(job, row, thread, x);
    case FusedFft::Input::ci8: return load_as<Length, Complex<std::int8_t>>(job, row, thread, x);
    default: return load_as<Length, Complex<std::uint8_t>>(job, row, thread, x);
  }
}

/// An inverse transform is a forward one between two conjugations.
__device__ __forceinline__ void conjugate_if(bool inverse, ThreadPoints& x) {
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m) x[m].im = inverse ? -x[m].im : x[m].im;
}

template <int Length>
__global__ void __launch_bounds__(FusedFft::threads, 3) transform_rows(const __grid_constant__ FusedFft job) {
  constexpr int row_threads = Length / points_per_thread;
  __shared__ std::array<Cf32, shared_points<FusedFft::max_points>> shared;
  const int thread = static_cast<int>(threadIdx.x % row_threads);
  const std::int64_t row = std::int64_t{blockIdx.x} * (FusedFft::threads / row_threads) + threadIdx.x / row_threads;
  ThreadPoints x{};
  if (row < job.out_count) load_row<Length>(job, row, thread, x);
  conjugate_if(job.inverse, x);
  fft_in_registers<Length>(x, thread, &shared[threadIdx.x / row_threads * shared_points<Length>], job.roots);
  conjugate_if(job.inverse, x);
  if (row >= job.out_count) return;
  const auto inner = static_cast<int>(job.out_rows.inner);
  const std::int64_t first = (inner == 1 ? row * Length : job.out_rows.start(row)) + thread * inner;
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m) {
    if (job.gives_power) {
      static_cast<float*>(job.out)[first + m * row_threads * inner] = power_of(x[m]);
    } else {
      static_cast<Cf32*>(job.out)[first + m * row_threads * inner] = x[m];
    }
  }
}

/// Only for a forward transform whose output rows are contiguous.
template <int Length, bool Filtered>
__global__ void __launch_bounds__(FusedFft::threads, 3) sum_spectra(const __grid_constant__ FusedFft job) {
  constexpr int row_threads = Length / points_per_thread;
  __shared__ std::array<Cf32, shared_points<FusedFft::max_points>> shared;
  const int thread = static_cast<int>(threadIdx.x % row_threads);
  const std::int64_t row = std::int64_t{blockIdx.x} * (FusedFft::threads / row_threads) + threadIdx.x / row_threads;
  const std::int64_t share = row / job.rows_per_step;
  const std::int64_t first = job.runs.begin(share / job.parts) + share % job.parts;
  const std::int64_t steps = row < job.out_count ? job.runs.end(share / job.parts) - first : 0;
  int turns = static_cast<int>((steps + job.parts - 1) / job.parts);
  std::int64_t next = first * job.rows_per_step + row % job.rows_per_step;
  std::array<float, points_per_thread> sums{};
  const std::int64_t stride = job.parts * job.rows_per_step;
  // All threads of the block loop until the last has finished, since they meet at its barriers. If the block has only
  // one row they need not vote on that, which saves 5%.
  for (; row_threads == FusedFft::threads ? turns > 0 : __syncthreads_or(turns > 0) != 0; --turns, next += stride) {
    ThreadPoints x{};
    if (turns > 0 && (!Filtered || job.filter.takes(next / job.rows_per_step, next % job.rows_per_step * Length)))
      load_row<Length>(job, next, thread, x);
    fft_in_registers<Length>(x, thread, &shared[threadIdx.x / row_threads * shared_points<Length>], job.roots);
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) sums[m] += power_of(x[m]);
  }
  if (row >= job.out_count) return;
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m)
    static_cast<float*>(job.out)[row * Length + thread + m * row_threads] = sums[m];
}

template <int Length = FusedFft::min_points>
void launch_fused_fft(const FusedFft& job, cudaStream_t stream) {
  if constexpr (Length < FusedFft::max_points) {
    if (job.in_rows.length > Length) return launch_fused_fft<2 * Length>(job, stream);
  }
  constexpr std::int64_t rows_per_block = FusedFft::max_points / Length;
  const auto blocks = static_cast<unsigned>((job.out_count + rows_per_block - 1) / rows_per_block);
  const auto sum = job.filter.shares != nullptr ? sum_spectra<Length, true> : sum_spectra<Length, false>;
  if (blocks > 0) (job.parts > 0 ? sum : transform_rows<Length>)<<<blocks, FusedFft::threads, 0, stream>>>(job);
}

}  // namespace millrace
