// The default offset and scale of a stream of integers.
#pragma once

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

/// The stored value that stands for 1, less the one for 0.
inline double one_of(const Stream& stream) { return is_unscaled(stream) ? 1 : full_scale(stream.dtype); }

}  // namespace millrace
