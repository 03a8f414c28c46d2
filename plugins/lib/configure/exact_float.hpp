// The floating-point type for a stage that must not round its integers.
#pragma once

#include <millrace/stage/setup.hpp>

namespace millrace {

/// As Dtype::floating, but with double precision for integers of more than 16 bits, such as the sums of integrate.
constexpr Dtype exact_float(Dtype dtype) {
  if (dtype.is_float() || dtype.bits() <= 16) return dtype.floating();
  return dtype.is_complex() ? dtype_of<double>().complex() : dtype_of<double>();
}

/// The input in that type. Integers are neither centred nor scaled, so they become counts.
inline Stream input_as_stored(Setup& setup) {
  Stream given = setup.input();
  if (given.dtype.is_float()) return given;
  Stream stream = setup.insert("convert", text("{to: ", exact_float(given.dtype), ", scale: 1, offset: 0}"));
  stream.value_unit = given.value_unit == MR_UNIT_DECIBELS ? MR_UNIT_DECIBELS : MR_UNIT_COUNTS;
  return stream;
}

}  // namespace millrace
