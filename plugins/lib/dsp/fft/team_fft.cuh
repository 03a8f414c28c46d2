// A single-precision FFT of 2^k points inside a kernel, so that what comes before and after it needs no trip through
// memory. A team of points / 16 threads holds a row: member t has points t + m * team for m below 16, before and after.
#pragma once

#include <array>
#include <bit>
#include <numbers>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

using Point = Complex<float>;
constexpr int points_per_thread = 16;
using Points = std::array<Point, points_per_thread>;

namespace team_fft {

__device__ inline Point minus(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }

/// Times exp(-2 pi j * Sixteenths / 16), for under half a turn.
template <int Sixteenths>
__device__ Point turned(Point x) {
  constexpr std::array<float, 5> cosines{1.0F, 0.92387953251F, 0.70710678119F, 0.38268343237F, 0.0F};
  if constexpr (Sixteenths == 0) {
    return x;
  } else if constexpr (Sixteenths >= 4) {
    return turned<Sixteenths - 4>(Point{x.im, -x.re});
  } else {
    constexpr float re = cosines[Sixteenths];
    constexpr float im = -cosines[4 - Sixteenths];
    return x * Point{re, im};
  }
}

/// The transform of x[First], x[First + Stride] and so on. All indices are constants, so it stays in registers.
template <int Radix, int First, int Stride>
__device__ __forceinline__ std::array<Point, Radix> small_transform(const Points& x) {
  if constexpr (Radix == 1) {
    return {x[First]};
  } else {
    const auto even = small_transform<Radix / 2, First, 2 * Stride>(x);
    const auto odd = small_transform<Radix / 2, First + Stride, 2 * Stride>(x);
    std::array<Point, Radix> y;
    const auto join = [&]<int K>(std::integral_constant<int, K>) {
      const Point term = turned<16 / Radix * K>(odd[K]);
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
__device__ __forceinline__ void twiddle(Points& x, const Point* __restrict__ roots, int k) {
  std::array<Point, Radix> powers;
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
__device__ __forceinline__ void passes(Points& x, int member, Point* row, const Point* __restrict__ roots) {
  constexpr int team = Length / points_per_thread;
  constexpr int radix = Length / Done < 16 ? Length / Done : 16;
  constexpr int butterflies = points_per_thread / radix;
  const int within = (member + Butterfly * team) & (Done - 1);
  if constexpr (Done > 1) twiddle<Done * radix, radix, Butterfly, butterflies>(x, roots, within);
  const auto y = small_transform<radix, Butterfly, butterflies>(x);
  if constexpr (Done * radix == Length) {
#pragma unroll
    for (int r = 0; r < radix; ++r) x[Butterfly + r * butterflies] = y[r];
    if constexpr (Butterfly + 1 < butterflies) passes<Length, Done, Butterfly + 1>(x, member, row, roots);
  } else {
    __syncthreads();
    Point* const to = row + padded((member - within) * radix + within);
#pragma unroll
    for (int r = 0; r < radix; ++r) to[padded(r * Done)] = y[r];
    __syncthreads();
    const Point* const from = row + padded(member);
#pragma unroll
    for (int m = 0; m < points_per_thread; ++m) x[m] = from[padded(m * team)];
    passes<Length, Done * radix>(x, member, row, roots);
  }
}

}  // namespace team_fft

/// The shared memory that a team needs, in points.
template <int Length>
constexpr int team_room = team_fft::padded(Length);

/// For each power of two h, roots[h + k] is exp(-pi j k / h), so that neighbouring threads load neighbouring roots.
inline std::vector<Point> team_roots(unsigned length) {
  std::vector<Point> roots(length);
  for (unsigned i = 1; i < length; ++i) {
    const double angle = -std::numbers::pi * (i - std::bit_floor(i)) / std::bit_floor(i);
    roots[i] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
  }
  return roots;
}

/// Every thread of the block must call it.
template <int Length>
__device__ __forceinline__ void transform_in_team(Points& x, int member, Point* room, const Point* __restrict__ roots) {
  team_fft::passes<Length, 1>(x, member, room, roots);
}

}  // namespace millrace
