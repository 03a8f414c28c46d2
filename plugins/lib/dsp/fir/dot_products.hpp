// The vector loops of direct FIR filtering on the CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace millrace {

constexpr std::int64_t simd_width = 16;

/// Narrow frames are filtered as one long dot product, in vectors of `simd_width`, with each tap repeated for each
/// value.
inline bool is_dot_product(std::int64_t span, std::int64_t width) {
  return width < simd_width && simd_width % width == 0 && span * width >= simd_width;
}

/// `simd_width` running sums, in AVX2 vectors. The compiler splits them up for a CPU that has narrower ones.
template <class R>
struct SimdSums {
  using Vector [[gnu::vector_size(32), gnu::aligned(sizeof(R)), gnu::may_alias]] = R;
  static constexpr std::int64_t per_vector = 32 / sizeof(R);

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template would drop the attributes.
  Vector vectors[simd_width / per_vector] = {};

  void add_products(const R* a, const R* b) {
    for (std::int64_t i = 0; i < simd_width / per_vector; ++i)
      vectors[i] += reinterpret_cast<const Vector*>(a)[i] * reinterpret_cast<const Vector*>(b)[i];
  }

  /// As add_products, but without the first `skipped` values. Taps of 0 would not do that, since 0 times infinity is
  /// NaN.
  void add_last_products(const R* a, const R* b, std::int64_t skipped) {
    for (std::int64_t i = 0; i < simd_width / per_vector; ++i) {
      Vector places{};
      for (std::int64_t k = 0; k < per_vector; ++k) places[k] = static_cast<R>(i * per_vector + k);
      const Vector values = reinterpret_cast<const Vector*>(b)[i];
      vectors[i] += reinterpret_cast<const Vector*>(a)[i] * (places >= static_cast<R>(skipped) ? values : Vector{});
    }
  }

  /// Adds up the values that are `width` apart, without leaving the registers.
  template <std::int64_t Half = simd_width / 2>
  void fold(std::int64_t width, R* out) {
    if constexpr (Half >= per_vector) {
      for (std::int64_t i = 0; i < Half / per_vector; ++i) vectors[i] += vectors[i + Half / per_vector];
    } else {
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        vectors[0] += __builtin_shufflevector(vectors[0], vectors[0], (I ^ Half)...);
      }(std::make_index_sequence<per_vector>());
    }
    if constexpr (Half > 1) {
      if (width < Half) return fold<Half / 2>(width, out);
    }
    for (std::int64_t i = 0; i < Half; ++i) out[i] = vectors[i / per_vector][i % per_vector];
  }
};

/// Gives Count results of weighted_sum, for inputs `stride` apart. Several sums at once share each load of the taps,
/// and hide the latency of the additions.
template <int Count, class R>
void dot_products(const R* __restrict taps, const R* __restrict in, std::int64_t stride, std::int64_t span,
                  std::int64_t width, R* __restrict out) {
  std::array<SimdSums<R>, Count> sums;
  const std::int64_t last = span * width - simd_width;
  std::int64_t at = 0;
  for (; at < last; at += simd_width) {
    for (int k = 0; k < Count; ++k) sums[k].add_products(taps + at, in + at + k * stride);
  }
  for (int k = 0; k < Count; ++k) sums[k].add_last_products(taps + at, in + last + k * stride, at - last);
  for (int k = 0; k < Count; ++k) sums[k].fold(width, out + k * width);
}

/// out[i] = the sum over frames j of taps[j] * in[j * width + i].
template <class R>
void weighted_sum(const R* __restrict taps, const R* __restrict in, std::int64_t span, std::int64_t width,
                  R* __restrict out) {
  if (is_dot_product(span, width)) return dot_products<1>(taps, in, 0, span, width, out);
  std::fill_n(out, width, 0);
  // In pieces, since one long sum in single precision would drift.
  constexpr std::int64_t piece = 256;
  for (std::int64_t column = 0; column < width; column += piece) {
    const std::int64_t count = std::min(piece, width - column);
    for (std::int64_t first = 0; first < span; first += piece) {
      std::array<R, piece> sums;
      std::fill_n(sums.begin(), count, 0);
      for (std::int64_t j = first; j < std::min(span, first + piece); ++j) {
        for (std::int64_t i = 0; i < count; ++i) sums[i] += taps[j] * in[j * width + column + i];
      }
      for (std::int64_t i = 0; i < count; ++i) out[column + i] += sums[i];
    }
  }
}

/// A dot product of `count` values, for one real or complex element. Each tap is repeated for its Width components.
template <int Width, class R>
std::array<R, Width> long_dot_product(const R* __restrict taps, const R* __restrict in, std::int64_t count) {
  constexpr std::int64_t stride = 2 * simd_width;
  constexpr std::int64_t piece = 64 * stride;
  std::array<double, Width> totals{};
  std::int64_t at = 0;
  while (count - at >= stride) {
    std::array<SimdSums<R>, 2> sums;
    for (const std::int64_t end = std::min(count, at + piece); end - at >= stride; at += stride) {
      sums[0].add_products(taps + at, in + at);
      sums[1].add_products(taps + at + simd_width, in + at + simd_width);
    }
    for (SimdSums<R>& each : sums) {
      std::array<R, simd_width> parts{};
      each.fold(Width, parts.data());
      for (int i = 0; i < Width; ++i) totals[i] += parts[i];
    }
  }
  for (; at < count; at += Width) {
    for (int i = 0; i < Width; ++i) totals[i] += taps[at + i] * in[at + i];
  }
  std::array<R, Width> out{};
  for (int i = 0; i < Width; ++i) out[i] = static_cast<R>(totals[i]);
  return out;
}

}  // namespace millrace
