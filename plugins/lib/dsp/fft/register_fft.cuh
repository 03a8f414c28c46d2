// A single-precision FFT of 2^k points inside a kernel, so that what comes before and after it needs no trip through
// memory. A row is held in the registers of row_threads = points / 16 threads. Thread t has points t + m * row_threads
// for m below 16, both before and after the transform.
#pragma once

#include <array>
#include <bit>
#include <numbers>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

using Cf32 = Complex<float>;
constexpr int points_per_thread = 16;
using ThreadPoints = std::array<Cf32, points_per_thread>;

namespace register_fft {

__device__ inline Cf32 minus(Cf32 a, Cf32 b) { return {a.re - b.re, a.im - b.im}; }

/// Multiplies by exp(-2 pi j * Sixteenths / 16). Sixteenths is below 8.
template <int Sixteenths>
__device__ Cf32 times_root(Cf32 x) {
  constexpr std::array<float, 5> cosines{1.0F, 0.92387953251F, 0.70710678119F, 0.38268343237F, 0.0F};
  if constexpr (Sixteenths == 0) {
    return x;
  } else if constexpr (Sixteenths >= 4) {
    return times_root<Sixteenths - 4>(Cf32{x.im, -x.re});
  } else {
    constexpr float re = cosines[Sixteenths];
    constexpr float im = -cosines[4 - Sixteenths];
    return x * Cf32{re, im};
  }
}

/// The transform of x[First], x[First + Stride] and so on. All indices are constants, so it stays in registers.
template <int Radix, int First, int Stride>
__device__ __forceinline__ std::array<Cf32, Radix> small_transform(const ThreadPoints& x) {
  if constexpr (Radix == 1) {
    return {x[First]};
  } else {
    const auto even = small_transform<Radix / 2, First, 2 * Stride>(x);
    const auto odd = small_transform<Radix / 2, First + Stride, 2 * Stride>(x);
    std::array<Cf32, Radix> y;
    const auto join = [&]<int K>(std::integral_constant<int, K>) {
      const Cf32 term = times_root<16 / Radix * K>(odd[K]);
      y[K] = even[K] + term;
      y[K + Radix / 2] = minus(even[K], term);
    };
    [&]<int... K>(std::integer_sequence<int, K...>) {
      (join(std::integral_constant<int, K>()), ...);
    }(std::make_integer_sequence<int, Radix / 2>());
    return y;
  }
}

/// Multiplies the r-th of those points by exp(-2 pi j * r * k / Turn). Only powers of two are loaded, which spares the
/// cache.
template <int Turn, int Radix, int First, int Stride>
__device__ __forceinline__ void twiddle(ThreadPoints& x, const Cf32* __restrict__ roots, int k) {
  std::array<Cf32, Radix> powers;
#pragma unroll
  for (int r = 1; r < Radix; ++r) {
    const int lowest = r & -r;
    powers[r] = lowest == r ? roots[Turn / r / 2 + k] : powers[lowest] * powers[r - lowest];
    x[First + r * Stride] = x[First + r * Stride] * powers[r];
  }
}

/// Without the padding, the first pass would write a warp's points to one bank.
__host__ __device__ constexpr int padded(int index) { return index + index / 16; }

/// One Stockham pass, after earlier ones whose radices multiply to Done, and then the rest.
template <int Length, int Done, int Butterfly = 0>
__device__ __forceinline__ void passes(ThreadPoints& x, int thread, Cf32* row, const Cf32* __restrict__ roots) {
  constexpr int row_threads = Length / points_per_thread;
  constexpr int radix = Length / Done < 16 ? Length / Done : 16;
  constexpr int butterflies = points_per_thread / radix;
  const int within = (thread + Butterfly * row_threads) & (Done - 1);
  if constexpr (Done > 1) twiddle<Done * radix, radix, Butterfly, butterflies>(x, roots, within);
  const auto y = small_transform<radix, Butterfly, butterflies>(x);
  if constexpr (Done * radix == Length) {
#pragma unroll
    for (int r = 0; r < radix; ++r) x[Butterfly + r * butterflies] = y[r];
    if constexpr (Butterfly + 1 < butterflies) passes<Length, Done, Butterfly + 1>(x, thread, row, roots);
  } else {
    __syncthreads();
    Cf32* const to = row + padded((thread - within) * radix + within);
#pragma unroll
    for (int r = 0; r < radix; ++r) to[padded(r * Done)] = y[r];
    __syncthreads();
    const Cf32* const from = row + padded(thread);
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) x[m] = from[padded(m * row_threads)];
    passes<Length, Done * radix>(x, thread, row, roots);
  }
}

}  // namespace register_fft

/// The shared memory that one row needs, in points.
template <int Length>
constexpr int shared_points = register_fft::padded(Length);

/// For each power of two h, roots[h + k] is exp(-pi j k / h), so that neighbouring threads load neighbouring roots.
inline std::vector<Cf32> twiddle_table(unsigned length) {
  std::vector<Cf32> roots(length);
  for (unsigned i = 1; i < length; ++i) {
    const double angle = -std::numbers::pi * (i - std::bit_floor(i)) / std::bit_floor(i);
    roots[i] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
  return roots;
}

/// Transforms a row. Every thread of the block must call it.
template <int Length>
__device__ __forceinline__ void fft_in_registers(ThreadPoints& x, int thread, Cf32* shared,
                                                 const Cf32* __restrict__ roots) {
  register_fft::passes<Length, 1>(x, thread, shared, roots);
}

}  // namespace millrace
