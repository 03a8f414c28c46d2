// The C++ types of a frame's elements, for CPU and CUDA code alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <millrace/stage/dtype.hpp>
#include <type_traits>

#ifdef __CUDACC__
#define MILLRACE_ANYWHERE __host__ __device__
#else
#define MILLRACE_ANYWHERE
#endif

namespace millrace {

/// A complex number. Unlike std::complex it works in kernels, loads in one piece, and multiplies without a NaN check.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;

  friend MILLRACE_ANYWHERE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend MILLRACE_ANYWHERE Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend MILLRACE_ANYWHERE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

template <class T>
struct Component {
  using Type = T;
};
template <class R>
struct Component<Complex<R>> {
  using Type = R;
};
template <class T>
using RealOf = typename Component<T>::Type;
template <class T>
constexpr bool is_complex = !std::is_same_v<T, RealOf<T>>;

template <class T>
MILLRACE_ANYWHERE T conjugate(T value) {
  if constexpr (is_complex<T>) value.im = -value.im;
  return value;
}

template <class T>
MILLRACE_ANYWHERE RealOf<T> power_of(T x) {
  if constexpr (is_complex<T>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

/// Casts between real and complex, by adding an imaginary part of 0 or by dropping it.
template <class To, class From>
MILLRACE_ANYWHERE To recast(From value) {
  if constexpr (is_complex<To> == is_complex<From>) {
    return value;
  } else if constexpr (is_complex<To>) {
    return {value, 0};
  } else {
    return value.re;
  }
}

/// Casts between two real types, or two complex ones.
template <class To, class From>
MILLRACE_ANYWHERE To with_precision(From value) {
  if constexpr (is_complex<To>) {
    return {static_cast<RealOf<To>>(value.re), static_cast<RealOf<To>>(value.im)};
  } else {
    return static_cast<To>(value);
  }
}

/// x - offset, as a float.
template <class To, class From>
MILLRACE_ANYWHERE To centred(From x, RealOf<To> offset) {
  using R = RealOf<To>;
  if constexpr (is_complex<To>) {
    return {static_cast<R>(x.re) - offset, static_cast<R>(x.im) - offset};
  } else {
    return static_cast<R>(x) - offset;
  }
}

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
