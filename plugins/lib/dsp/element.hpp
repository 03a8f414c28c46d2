// The C++ types that stand for each dtype.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/stage/dtype.hpp>
#include <type_traits>

#include "lib/dsp/complex.hpp"

namespace millrace {

template <class T>
Dtype dtype_of_element() {
  return is_complex<T> ? dtype_of<RealOf<T>>().complex() : dtype_of<RealOf<T>>();
}

/// Calls `body` with a value of a floating-point dtype's element type.
template <class Body>
void with_float_type(Dtype dtype, Body body) {
  if (dtype.is_complex()) return dtype.bits() == 32 ? body(Complex<float>{}) : body(Complex<double>{});
  return dtype.bits() == 32 ? body(float{}) : body(double{});
}

/// Calls `body` with a value of the type of one component of any dtype.
template <class Body>
void with_component_type(Dtype dtype, Body body) {
  if (dtype.is_float()) return dtype.bits() == 32 ? body(float{}) : body(double{});
  switch (dtype.bits()) {
    case 8: return dtype.is_unsigned() ? body(std::uint8_t{}) : body(std::int8_t{});
    case 16: return dtype.is_unsigned() ? body(std::uint16_t{}) : body(std::int16_t{});
    case 32: return dtype.is_unsigned() ? body(std::uint32_t{}) : body(std::int32_t{});
    default: return dtype.is_unsigned() ? body(std::uint64_t{}) : body(std::int64_t{});
  }
}

/// Calls `body` with a value of a type as large as an element, for code that only moves them.
template <class Body>
void with_opaque_type(Dtype dtype, Body body) {
  switch (dtype.bytes()) {
    case 1: return body(std::uint8_t{});
    case 2: return body(std::uint16_t{});
    case 4: return body(std::uint32_t{});
    case 8: return body(std::uint64_t{});
    default: return body(Complex<std::uint64_t>{});
  }
}

/// The stored values of 1.0, counted from zero, and of 0.0. Integers span [-1, 1), and cu8 has its zero between two
/// codes.
inline double full_scale(Dtype dtype) { return dtype.is_float() ? 1 : std::ldexp(1, dtype.bits() - 1); }
inline double mid_scale(Dtype dtype) {
  if (dtype == dtype_of<std::uint8_t>().complex()) return 127.5;
  return dtype.is_unsigned() ? full_scale(dtype) : 0;
}

}  // namespace millrace
