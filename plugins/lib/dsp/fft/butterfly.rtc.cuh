// Transforms of a few points, all in one thread's registers.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/fft/fft_passes.hpp"

namespace millrace::butterfly {

using Point = Complex<float>;
template <int Count>
using Points = std::array<Point, Count>;

/// exp(-2 pi j k / Count) for each k. These are summed as series, since std::cos gives no constants.
template <int Count>
__device__ constexpr Points<Count> constant_roots() {
  Points<Count> roots{};
  for (int k = 0; k < Count; ++k) {
    const double angle = -6.283185307179586 * k / Count;
    std::array<double, 2> sums{};
    double term = 1;
    for (int n = 0; n < 40; ++n, term *= angle / n) sums[n % 2] += n % 4 < 2 ? term : -term;
    roots[k] = {static_cast<float>(sums[0]), static_cast<float>(sums[1])};
  }
  return roots;
}

__device__ __forceinline__ Point minus(Point a, Point b) { return {a.re - b.re, a.im - b.im}; }
__device__ __forceinline__ Point times_minus_j(Point x) { return {x.im, -x.re}; }

/// a + w b and a - w b, in six instructions where a product and two sums would take eight.
__device__ __forceinline__ Points<2> twiddled_pair(Point a, Point b, Point w) {
  const Point sum{fmaf(b.re, w.re, fmaf(-b.im, w.im, a.re)), fmaf(b.re, w.im, fmaf(b.im, w.re, a.im))};
  return {sum, Point{fmaf(2.0F, a.re, -sum.re), fmaf(2.0F, a.im, -sum.im)}};
}

/// Takes points n and Count - n together, as their roots are conjugates.
template <int Count>
__device__ __forceinline__ Points<Count> odd_transform(const Points<Count>& x) {
  constexpr Points<Count> roots = constant_roots<Count>();
  Points<Count> y;
  y[0] = x[0];
#pragma unroll
  for (int k = 1; 2 * k < Count; ++k) {
    y[0] = y[0] + (x[k] + x[Count - k]);
    Point cosines = x[0] + (x[1] + x[Count - 1]) * roots[k].re;
    Point sines = minus(x[1], x[Count - 1]) * roots[k].im;
#pragma unroll
    for (int n = 2; 2 * n < Count; ++n) {
      cosines = cosines + (x[n] + x[Count - n]) * roots[n * k % Count].re;
      sines = sines + minus(x[n], x[Count - n]) * roots[n * k % Count].im;
    }
    y[k] = minus(cosines, times_minus_j(sines));
    y[Count - k] = cosines + times_minus_j(sines);
  }
  return y;
}

/// Joins bin k of Count transforms of length Done, into bins k, k + Done and so on of one. `roots` points to value k of
/// the twiddle table. No point is twiddled by itself: the factors are folded into those of each prime's step.
template <int Count, int Done>
__device__ __forceinline__ Points<Count> join(const Points<Count>& x, const Point* __restrict__ roots) {
  if constexpr (Count == 1) {
    return x;
  } else {
    constexpr int prime = smallest_factor(Count);
    constexpr int rest = Count / prime;
    constexpr Points<Count> constants = constant_roots<Count>();
    std::array<Points<rest>, prime> parts;
#pragma unroll
    for (int i = 0; i < prime; ++i) {
#pragma unroll
      for (int q = 0; q < rest; ++q) parts[i][q] = x[i + q * prime];
      parts[i] = join<rest, Done>(parts[i], roots);
    }
    const auto root = [&](int i, int q) { return Done == 1 ? constants[i * q] : roots[(i * rest + q) * Done]; };
    Points<Count> y;
#pragma unroll
    for (int q = 0; q < rest; ++q) {
      Points<prime> z;
      if constexpr (prime == 2) {
        // The second half of the roots is the first, turned by a right angle.
        const bool is_turned = rest % 2 == 0 && q >= rest / 2;
        const int first = is_turned ? q - rest / 2 : q;
        const Point a = parts[0][q];
        const Point b = is_turned ? times_minus_j(parts[1][q]) : parts[1][q];
        z = Done == 1 && first == 0 ? Points<2>{a + b, minus(a, b)} : twiddled_pair(a, b, root(1, first));
      } else {
#pragma unroll
        for (int i = 0; i < prime; ++i) z[i] = i == 0 || (Done == 1 && q == 0) ? parts[i][q] : parts[i][q] * root(i, q);
        z = odd_transform<prime>(z);
      }
#pragma unroll
      for (int i = 0; i < prime; ++i) y[q + i * rest] = z[i];
    }
    return y;
  }
}

}  // namespace millrace::butterfly
