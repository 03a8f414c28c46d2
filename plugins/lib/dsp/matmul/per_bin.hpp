// Matrix products in which each frequency bin has weights of its own, as in a wideband beamformer.
#pragma once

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

}  // namespace millrace
