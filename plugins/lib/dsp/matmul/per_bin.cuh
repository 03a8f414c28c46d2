// The kernel for matrix products with few weights, or with weights for each bin.
#pragma once

#include "lib/dsp/matmul/per_bin.hpp"

namespace millrace {

/// One column of one matrix, a few output rows at a time, so that each value loaded is used for several.
template <class T>
struct ApplyToColumn {
  static constexpr int tile = 4;

  MatmulLayout layout;
  const T* weights;
  const T* in;
  T* out;

  __device__ void operator()(std::int64_t index) const {
    const std::int64_t group = index / layout.inner;
    const std::int64_t column = index % layout.inner;
    const T* x = in + group * layout.in * layout.inner + column;
    T* y = out + group * layout.out * layout.inner + column;
    const T* w = weights + column % layout.bins;
    for (std::int64_t first = 0; first < layout.out; first += tile) {
      T sums[tile] = {};  // NOLINT(modernize-avoid-c-arrays): registers.
      for (std::int64_t k = 0; k < layout.in; ++k) {
        const T value = x[k * layout.inner];
#pragma unroll
        for (int i = 0; i < tile; ++i) {
          if (first + i < layout.out) sums[i] = sums[i] + w[((first + i) * layout.in + k) * layout.bins] * value;
        }
      }
#pragma unroll
      for (int i = 0; i < tile; ++i) {
        if (first + i < layout.out) y[(first + i) * layout.inner] = sums[i];
      }
    }
  }
};

}  // namespace millrace
