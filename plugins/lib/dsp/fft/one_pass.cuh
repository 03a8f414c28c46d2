// An FFT stage's whole work in one kernel: convert, window, transform, and if they are absorbed, power and a sum over
// time.
#pragma once

#include <bit>

#include "lib/dsp/fft/layout.hpp"
#include "lib/dsp/fft/team_fft.cuh"
#include "lib/dsp/neighbours.hpp"
#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

struct OnePass {
  static constexpr int threads = 256;
  static constexpr int min_points = 64;
  static constexpr int max_points = threads * points_per_thread;
  /// The most spectra that a team adds up, in single precision.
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

  Rows in_rows;
  Rows out_rows;
  std::int64_t rows_per_step;
  int taps;
  bool inverse;
  bool gives_power;
  Input input;

  float offset;
  const float* weights;  ///< For each tap and point, with the scale and any shift in them.
  const Point* roots;

  const void* in = nullptr;
  std::int64_t valid = 0;  ///< Elements of it; a kept tail has zeros beyond them.
  void* out = nullptr;
  std::int64_t out_count = 0;  ///< Rows.
  /// With a sum: each run of steps is dealt out to this many teams for each row, and their sums are the output.
  std::int64_t parts = 0;
  Segments runs{};
  RowFilter filter{};  ///< Of the spectra that a sum takes.
};

template <int Length, class From>
__device__ __forceinline__ void load_as(const OnePass& job, std::int64_t row, int member, Points& x) {
  constexpr int team = Length / points_per_thread;
  const auto inner = static_cast<int>(job.in_rows.inner);
  const std::int64_t first = (inner == 1 ? row * job.in_rows.advance : job.in_rows.start(row)) + member * inner;
  const From* from = static_cast<const From*>(job.in) + first;
  const float* weights = job.weights + member;
  if (inner == 1 && job.taps == 1 && first + (Length - team) < job.valid) {
    const auto load = [&](float offset) {
#pragma unroll
      for (int m = 0; m < points_per_thread; ++m) x[m] = centred<Point>(from[m * team], offset) * weights[m * team];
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
      const int at = (point + m * team) * inner;
      given[m] = at < left ? from[at] : From{};
    }
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) {
      if ((point + m * team) * inner < left)
        x[m] = x[m] + centred<Point>(given[m], job.offset) * weights[point + m * team];
    }
  }
}

template <int Length>
__device__ __forceinline__ void load_row(const OnePass& job, std::int64_t row, int member, Points& x) {
  switch (job.input) {
    case OnePass::Input::cf32: return load_as<Length, Point>(job, row, member, x);
    case OnePass::Input::ci16: return load_as<Length, Complex<std::int16_t>>(job, row, member, x);
    case OnePass::Input::ci8: return load_as<Length, Complex<std::int8_t>>(job, row, member, x);
    default: return load_as<Length, Complex<std::uint8_t>>(job, row, member, x);
  }
}

/// An inverse transform is a forward one between two conjugations.
__device__ __forceinline__ void conjugate_if(bool inverse, Points& x) {
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m) x[m].im = inverse ? -x[m].im : x[m].im;
}

template <int Length>
__global__ void __launch_bounds__(OnePass::threads, 3) transform_rows(const __grid_constant__ OnePass job) {
  constexpr int team = Length / points_per_thread;
  __shared__ std::array<Point, team_room<OnePass::max_points>> room;
  const int member = static_cast<int>(threadIdx.x % team);
  const std::int64_t row = std::int64_t{blockIdx.x} * (OnePass::threads / team) + threadIdx.x / team;
  Points x{};
  if (row < job.out_count) load_row<Length>(job, row, member, x);
  conjugate_if(job.inverse, x);
  transform_in_team<Length>(x, member, &room[threadIdx.x / team * team_room<Length>], job.roots);
  conjugate_if(job.inverse, x);
  if (row >= job.out_count) return;
  const auto inner = static_cast<int>(job.out_rows.inner);
  const std::int64_t first = (inner == 1 ? row * Length : job.out_rows.start(row)) + member * inner;
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m) {
    if (job.gives_power) {
      static_cast<float*>(job.out)[first + m * team * inner] = power_of(x[m]);
    } else {
      static_cast<Point*>(job.out)[first + m * team * inner] = x[m];
    }
  }
}

/// Only for a forward transform whose output rows are contiguous.
template <int Length, bool Filtered>
__global__ void __launch_bounds__(OnePass::threads, 3) sum_spectra(const __grid_constant__ OnePass job) {
  constexpr int team = Length / points_per_thread;
  __shared__ std::array<Point, team_room<OnePass::max_points>> room;
  const int member = static_cast<int>(threadIdx.x % team);
  const std::int64_t row = std::int64_t{blockIdx.x} * (OnePass::threads / team) + threadIdx.x / team;
  const std::int64_t share = row / job.rows_per_step;
  const std::int64_t first = job.runs.begin(share / job.parts) + share % job.parts;
  const std::int64_t steps = row < job.out_count ? job.runs.end(share / job.parts) - first : 0;
  int turns = static_cast<int>((steps + job.parts - 1) / job.parts);
  std::int64_t next = first * job.rows_per_step + row % job.rows_per_step;
  std::array<float, points_per_thread> sums{};
  const std::int64_t stride = job.parts * job.rows_per_step;
  // All teams of the block go round until the last has finished, since they meet at its barriers.
  // A team that is the whole block need not ask, which saves it 5%.
  for (; team == OnePass::threads ? turns > 0 : __syncthreads_or(turns > 0) != 0; --turns, next += stride) {
    Points x{};
    if (turns > 0 && (!Filtered || job.filter.takes(next / job.rows_per_step, next % job.rows_per_step * Length)))
      load_row<Length>(job, next, member, x);
    transform_in_team<Length>(x, member, &room[threadIdx.x / team * team_room<Length>], job.roots);
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) sums[m] += power_of(x[m]);
  }
  if (row >= job.out_count) return;
#pragma unroll
  for (int m = 0; m < points_per_thread; ++m) static_cast<float*>(job.out)[row * Length + member + m * team] = sums[m];
}

template <int Length = OnePass::min_points>
void launch_one_pass(const OnePass& job, cudaStream_t stream) {
  if constexpr (Length < OnePass::max_points) {
    if (job.in_rows.length > Length) return launch_one_pass<2 * Length>(job, stream);
  }
  constexpr std::int64_t teams = OnePass::max_points / Length;
  const auto blocks = static_cast<unsigned>((job.out_count + teams - 1) / teams);
  const auto sum = job.filter.shares != nullptr ? sum_spectra<Length, true> : sum_spectra<Length, false>;
  if (blocks > 0) (job.parts > 0 ? sum : transform_rows<Length>)<<<blocks, OnePass::threads, 0, stream>>>(job);
}

}  // namespace millrace
