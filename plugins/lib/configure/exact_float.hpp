// The floating-point type for a stage that must not round its integers.
#pragma once

#include <millrace/stage/dtype.hpp>

namespace millrace {

/// As Dtype::floating, but with double precision for integers of more than 16 bits, such as the sums of integrate.
constexpr Dtype exact_float(Dtype dtype) {
  if (dtype.is_float() || dtype.bits() <= 16) return dtype.floating();
  return dtype.is_complex() ? dtype_of<double>().complex() : dtype_of<double>();
}

}  // namespace millrace
