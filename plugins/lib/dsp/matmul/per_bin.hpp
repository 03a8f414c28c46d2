// Matrix products in which each frequency bin has weights of its own, as in a wideband beamformer.
#pragma once

#include <algorithm>
#include <functional>

#include "lib/dsp/element.hpp"

namespace millrace {

/// With weights, a frame is `groups` matrices of [in, inner], and each becomes one of [out, inner].
/// With two inputs it is `groups` products of [out, in] by [in, inner].
struct MatmulLayout {
  std::int64_t groups = 1;
  std::int64_t out = 1;
  std::int64_t in = 1;
  std::int64_t inner = 1;
  std::int64_t bins = 1;  ///< Column j of a matrix takes the weights of bin j % bins.
};

/// Where a kernel needs each weight.
struct WeightOrder {
  std::int64_t length = 0;  ///< With any padding, which is zero.
  std::function<std::int64_t(std::int64_t bin, std::int64_t out, std::int64_t in)> index;

  /// [out, in, bins]
  static WeightOrder bins_last(const MatmulLayout& layout) {
    return {layout.bins * layout.out * layout.in, [layout](std::int64_t bin, std::int64_t out, std::int64_t in) {
              return (out * layout.in + in) * layout.bins + bin;
            }};
  }
  /// [bins, in, out]
  static WeightOrder transposed(const MatmulLayout& layout) {
    return {layout.bins * layout.out * layout.in, [layout](std::int64_t bin, std::int64_t out, std::int64_t in) {
              return (bin * layout.in + in) * layout.out + out;
            }};
  }
};

template <class T>
void multiply_add(const T* __restrict weights, const T* __restrict x, T* __restrict y, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) y[i] = y[i] + weights[i] * x[i];
}

/// On the CPU, and the quickest way there for small matrices. The weights are [out, in, bins].
template <class T>
void multiply_per_bin(const MatmulLayout& layout, const T* weights, std::int64_t frames, const T* input, T* output) {
  const auto [groups, out, in, inner, bins] = layout;
  for (std::int64_t row = 0; row < frames * groups * out; ++row) {
    const T* x = input + row / out * in * inner;
    T* y = output + row * inner;
    std::fill_n(y, inner, T{});
    for (std::int64_t k = 0; k < in; ++k) {
      for (std::int64_t j = 0; j < inner; j += bins)
        multiply_add(weights + (row % out * in + k) * bins, x + k * inner + j, y + j, bins);
    }
  }
}

}  // namespace millrace
