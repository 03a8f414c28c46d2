#include "lib/dsp/corner_turn.hpp"

#include "lib/dsp/transpose.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

CornerTurn::CornerTurn(const SampleConversion& samples, std::int64_t channels, std::int64_t length)
    : samples_(samples), channels_(channels), pitch_(padded_length(length, samples.dtype.bytes())) {
  // A turn takes a whole cache line of each row of the input, unless that makes its buffer too large for any cache.
  constexpr std::int64_t largest_buffer = 20 << 20;
  const std::int64_t size = samples.dtype.bytes();
  for (group_ = 64 / size; group_ > 1 && group_ * pitch_ * size > largest_buffer;) group_ /= 2;
  group_ = std::min(group_, channels);
}

const char* CornerTurn::turn(const char* in, std::int64_t length, std::int64_t count, void* buffer) const {
  if (channels_ == 1) return in;
  transpose_matrix(samples_.dtype.bytes(), length, count, in, channels_, buffer, pitch_);
  return static_cast<const char*>(buffer);
}

const void* CornerTurn::as_floats(const void* samples, std::int64_t count, void* buffer) const {
  if (samples_.dtype.is_float()) return samples;
  const auto convert = [&]<class T>(T) {
    vectorised([&] {
      const T* const from = static_cast<const T*>(samples);
      auto* const to = static_cast<float*>(buffer);
      const auto scale = static_cast<float>(samples_.scale);
      for (std::int64_t i = 0, end = count * samples_.dtype.components(); i < end; ++i)
        to[i] = static_cast<float>(from[i]) * scale;
    });
  };
  samples_.dtype.bits() == 8 ? convert(std::int8_t{}) : convert(std::int16_t{});
  return buffer;
}

}  // namespace millrace
