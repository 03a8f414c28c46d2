// The default offset and scale of a stream of integers.
#pragma once

#include <array>
#include <cmath>
#include <millrace/stage/stream.hpp>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Counts and decibels are taken at face value in any dtype. Other integers are samples, which span [-1, 1).
inline bool is_unscaled(const Stream& stream) {
  return stream.value_unit == MR_UNIT_COUNTS || stream.value_unit == MR_UNIT_DECIBELS;
}

/// The stored value that stands for 0.
inline double zero_of(const Stream& stream) {
  if (is_unscaled(stream)) return 0;
  return mid_scale(stream.value_unit == MR_UNIT_OFFSET_BINARY ? stream.dtype.real() : stream.dtype);
}

/// The bytes of an element that stands for 0, or as near as an integer can.
inline std::array<std::uint8_t, 16> zero_bytes(const Stream& stream) {
  std::array<std::uint8_t, 16> bytes{};
  for (int part = 1; part <= stream.dtype.components() && zero_of(stream) != 0; ++part)
    bytes[part * stream.dtype.bits() / 8 - 1] = 0x80;
  return bytes;
}

/// The stored value that stands for 1, less the one for 0.
inline double one_of(const Stream& stream) { return is_unscaled(stream) ? 1 : full_scale(stream.dtype); }

}  // namespace millrace
