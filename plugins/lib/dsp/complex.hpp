// Complex numbers, and arithmetic on elements that may be real or complex, for CPU and CUDA code alike.
#pragma once

#include "lib/jit/portable.hpp"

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

}  // namespace millrace
