// Butterflies and shuffles on vectors of complex numbers, for VectorFft. All is passed by reference, since how a vector
// is passed by value depends on the instruction set.
#pragma once

#include <bit>
#include <utility>

#include "lib/jit/portable.hpp"

namespace millrace {

/// Numbers from memory are not put in the lanes in order, but so that none leaves its group of four floats, which is
/// quicker.
constexpr int number_in_lane(int lane, int lanes) { return lane / 2 % 2 * lanes / 2 + lane / 4 * 2 + lane % 2; }
constexpr int lane_of_number(int number, int lanes) {
  return number % (lanes / 2) / 2 * 4 + number / (lanes / 2) * 2 + number % 2;
}

/// A complex number in each lane.
template <int Lanes>
struct ComplexVector {
  using Floats [[gnu::vector_size(Lanes * sizeof(float)), gnu::aligned(sizeof(float)), gnu::may_alias]] = float;

  Floats re, im;

  /// `cosine` and `sine` are floats or vectors of them.
  template <class Factor>
  void rotate(const Factor& cosine, const Factor& sine) {
    *this = {re * cosine - im * sine, re * sine + im * cosine};
  }

  /// From and to the form in memory, where each imaginary part follows its real one.
  void deinterleave() {
    shuffle(re, im, [](int i) { return 2 * number_in_lane(i % Lanes, Lanes) + i / Lanes; });
  }
  void interleave() {
    shuffle(re, im, [](int i) { return lane_of_number(i / 2, Lanes) + i % 2 * Lanes; });
  }

  /// Value i of a and b, taken as one array, becomes what value source(i) was.
  template <class Source>
  static void shuffle(Floats& a, Floats& b, Source /*source*/) {
    [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      const Floats first = __builtin_shufflevector(a, b, Source{}(Lane)...);
      b = __builtin_shufflevector(a, b, Source{}(Lanes + Lane)...);
      a = first;
    }(std::make_integer_sequence<int, Lanes>());
  }
};

/// Lane j of vector i changes places with lane i of vector j, one bit of the index at a time.
template <int Lanes, int Bit = Lanes / 2>
void transpose_lanes(std::array<ComplexVector<Lanes>, std::size_t{Lanes}>& x) {
  const auto source = [](int i) { return (i < Lanes) == ((i & Bit) == 0) ? i : i ^ Lanes ^ Bit; };
  unrolled<Lanes>([&](auto i) {
    if constexpr ((i & Bit) == 0) {
      ComplexVector<Lanes>::shuffle(x[i].re, x[i + Bit].re, source);
      ComplexVector<Lanes>::shuffle(x[i].im, x[i + Bit].im, source);
    }
  });
  if constexpr (Bit > 1) transpose_lanes<Lanes, Bit / 2>(x);
}

/// Makes a + w b and a - w b, where w is exp(-2 pi j Sixteenths / 16). With the cosine factored out, that takes six
/// multiply-adds.
template <int Sixteenths, class Vector>
void join_pair(const Vector& a, const Vector& b, Vector& sum, Vector& difference) {
  if constexpr (Sixteenths == 0) {
    sum = {a.re + b.re, a.im + b.im};
    difference = {a.re - b.re, a.im - b.im};
  } else if constexpr (Sixteenths == 4) {
    sum = {a.re + b.im, a.im - b.re};
    difference = {a.re - b.im, a.im + b.re};
  } else {
    constexpr std::array cosines{1.0, 0.92387953251128674, 0.70710678118654752, 0.38268343236508977, 0.0};
    constexpr double exact = Sixteenths < 4 ? cosines[Sixteenths] : -cosines[8 - Sixteenths];
    constexpr auto cosine = static_cast<float>(exact);
    constexpr auto tangent = static_cast<float>(cosines[Sixteenths < 4 ? 4 - Sixteenths : Sixteenths - 4] / exact);
    const Vector turned{b.re + b.im * tangent, b.im - b.re * tangent};
    sum = {a.re + turned.re * cosine, a.im + turned.im * cosine};
    difference = {a.re - turned.re * cosine, a.im - turned.im * cosine};
  }
}

/// The forward transform of each lane, for a Radix of 1, 2, 4, 8 or 16. It takes every Step-th vector from First on.
template <std::size_t Radix, int First = 0, int Step = 1, class Vector, std::size_t Count>
void transform_lanes(const std::array<Vector, Count>& x, std::array<Vector, Radix>& y) {
  if constexpr (Radix == 1) {
    y[0] = x[First];
  } else {
    std::array<Vector, Radix / 2> even;
    std::array<Vector, Radix / 2> odd;
    transform_lanes<Radix / 2, First, 2 * Step>(x, even);
    transform_lanes<Radix / 2, First + Step, 2 * Step>(x, odd);
    unrolled<Radix / 2>([&](auto k) { join_pair<16 * k / Radix>(even[k], odd[k], y[k], y[k + Radix / 2]); });
  }
}

}  // namespace millrace
