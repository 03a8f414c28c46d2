// Exact sums of the products of 8-bit samples on the CPU. Vector units multiply and add 16-bit integers twice as fast
// as floats, and the compiler uses those instructions for a dot product of them.
#pragma once

#include <algorithm>
#include <array>

#include "lib/dsp/transpose.hpp"

namespace millrace {

/// `Parts` is 2 for complex samples, and 1 for real ones.
template <int Parts>
class ByteProducts {
 public:
  /// The most frames in one call. A tile's own rows then stay in the first-level cache.
  static constexpr std::int64_t max_frames = 1024;

  static std::int64_t work_bytes(std::int64_t inputs) { return (inputs + tile * Parts) * pitch * 2 + inputs * pitch; }

  /// Takes `frames` frames that lie `stride` samples apart.
  ByteProducts(const void* samples, std::int64_t frames, std::int64_t inputs, std::int64_t stride, void* work)
      : inputs_(inputs),
        length_(frames * Parts),
        rows_(static_cast<std::int16_t*>(work)),
        rotated_(row(inputs + tile)) {
    auto* const turned = reinterpret_cast<std::int8_t*>(row(inputs + tile * Parts));
    transpose_matrix(Parts, frames, inputs, samples, stride, turned, pitch / Parts);
    for (std::int64_t i = 0; i < inputs; ++i) std::copy_n(turned + i * pitch, length_, row(i));
    // Rows of zeros fill up the last tile.
    for (std::int64_t i = inputs; i < inputs + tile; ++i) std::fill_n(row(i), length_, 0);
  }

  /// Adds `gain` times the sum of conj(x[i]) * x[j] to [i, j] of the matrix, at least where j >= i.
  void add_to(double* matrix, double gain) const {
    // So many rows stay in the second-level cache while all others pass them.
    constexpr std::int64_t band = 64;
    for (std::int64_t left = 0; left < inputs_; left += band) {
      const std::int64_t right = std::min(left + band, inputs_);
      for (std::int64_t i = 0; i < right; i += tile) {
        if constexpr (Parts == 2) rotate(i);
        for (std::int64_t j = std::max(i, left); j < right; j += tile) add_tile(i, j, matrix, gain);
      }
    }
  }

 private:
  static constexpr std::int64_t tile = 2;
  static constexpr int tile_sums = tile * tile * Parts;
  /// A little more than a row, so that rows do not compete for one set of the cache.
  static constexpr std::int64_t pitch = max_frames * Parts + 64;

  std::int16_t* row(std::int64_t index) const { return rows_ + index * pitch; }

  /// Multiplies a tile's rows by the imaginary unit, so that the imaginary part of a sum is a dot product too.
  void rotate(std::int64_t first) const {
    for (std::int64_t i = 0; i < tile; ++i) {
      const std::int16_t* __restrict const from = row(first + i);
      std::int16_t* __restrict const to = rotated_ + i * pitch;
      for (std::int64_t t = 0; t < length_; t += 2) {
        to[t] = static_cast<std::int16_t>(-from[t + 1]);
        to[t + 1] = from[t];
      }
    }
  }

  void add_tile(std::int64_t top, std::int64_t left, double* matrix, double gain) const {
    const std::array<const std::int16_t*, 2> a{row(top), rotated_};
    const std::int16_t* const b = row(left);
    std::array<int, tile_sums> sums{};
    for (std::int64_t t = 0; t < length_; ++t) {
#pragma GCC unroll 8
      for (int k = 0; k < tile_sums; ++k)
        sums[k] += a[k % Parts][k / Parts / tile * pitch + t] * b[k / Parts % tile * pitch + t];
    }
    for (int k = 0; k < tile_sums; ++k) {
      const std::int64_t i = top + k / Parts / tile;
      const std::int64_t j = left + k / Parts % tile;
      if (i < inputs_ && j < inputs_) matrix[(i * inputs_ + j) * Parts + k % Parts] += gain * sums[k];
    }
  }

  std::int64_t inputs_;
  std::int64_t length_;
  std::int16_t* rows_;  ///< Each input's components in the order of time, `pitch` apart.
  std::int16_t* rotated_;
};

}  // namespace millrace
