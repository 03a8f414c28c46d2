// The corner turn on the CPU. Frames have the channel as their last axis, but BLAS needs each channel's samples
// together.
#pragma once

#include <algorithm>

#include "lib/dsp/sample_conversion.hpp"

namespace millrace {

/// Turns a few channels at a time, in their stored dtype, so that they stay in the cache until they are used.
class CornerTurn {
 public:
  /// A channel has up to `length` samples, which lie `channels` apart in the input. They are floats with no
  /// scale, or those of is_short_integer with no offset.
  CornerTurn(const SampleConversion& samples, std::int64_t channels, std::int64_t length);

  /// A multiple of 64.
  std::int64_t buffer_bytes() const { return channels_ > 1 ? group_ * pitch_ * samples_.dtype.bytes() : 0; }

  /// Calls `body(channel, samples)` for each channel, with `length` contiguous samples in the stored dtype.
  template <class Body>
  void for_each_channel(const void* in, std::int64_t length, void* buffer, Body body) const {
    const std::int64_t size = samples_.dtype.bytes();
    for (std::int64_t first = 0; first < channels_; first += group_) {
      const std::int64_t count = std::min(group_, channels_ - first);
      const char* const turned = turn(static_cast<const char*>(in) + first * size, length, count, buffer);
      for (std::int64_t i = 0; i < count; ++i) body(first + i, turned + i * pitch_ * size);
    }
  }

  /// Returns `count` samples as floats. Those of an integer dtype are put in `buffer`.
  const void* as_floats(const void* samples, std::int64_t count, void* buffer) const;

 private:
  const char* turn(const char* in, std::int64_t length, std::int64_t count, void* buffer) const;

  SampleConversion samples_;
  std::int64_t channels_;
  std::int64_t pitch_;
  std::int64_t group_;  ///< The most channels in one turn.
};

/// A length of whole cache lines, and an odd number of them, so that rows of it do not compete for one set of the
/// cache.
inline std::int64_t padded_length(std::int64_t length, std::int64_t element_bytes) {
  return ((length * element_bytes + 63) / 64 | 1) * 64 / element_bytes;
}

}  // namespace millrace
