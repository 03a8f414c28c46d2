// Conversion of samples from one number type to another, for CPU and CUDA code alike.
#pragma once

#include "lib/dsp/quantise.hpp"

namespace millrace {

/// Converts one component, as y = (x - offset) * scale + bias. Integer results are rounded and saturated.
template <class From, class To>
struct Conversion {
  template <class T>
  static constexpr bool fits_float = sizeof(T) <= 2 || std::is_same_v<T, float>;
  using Real = std::conditional_t<fits_float<From> && fits_float<To>, float, double>;

  Real offset, scale, bias;

  template <class Count>
  MILLRACE_ANYWHERE To operator()(From x, Count& clipped) const {
    // 64-bit integers would lose their low bits in a double.
    if constexpr (std::is_same_v<From, To> && sizeof(To) == 8) {
      if (scale == 1 && offset == bias) return x;
    }
    const Real y = (static_cast<Real>(x) - offset) * scale;
    if constexpr (std::is_same_v<To, std::uint8_t>) {
      // Adding a bias of 127.5 would itself round y. Every y between n and n + 1 gives the same code, so use n + 0.5,
      // to which the bias adds exactly.
      const Real below = std::floor(y);
      const Real middle = y == below ? y : below + Real{0.5};
      return quantise<To>((bias == std::floor(bias) ? std::rint(y) : middle) + bias, clipped);
    } else {
      // It is rounded before the bias is added, since that addition rounds too, and rounding twice can be off by one.
      return quantise<To>(std::is_unsigned_v<To> ? std::rint(y) + bias : y, clipped);
    }
  }
  /// What the imaginary part of a real value becomes.
  MILLRACE_ANYWHERE To zero() const { return static_cast<To>(std::ceil(bias)); }
};

/// Returns how many values were saturated.
template <class From, class To>
std::int64_t convert_all(Conversion<From, To> convert, const From* __restrict in, To* __restrict out,
                         std::size_t count) {
  std::int64_t clipped = 0;
  for (std::size_t i = 0; i < count; ++i) out[i] = convert(in[i], clipped);
  return clipped;
}

/// As convert_all, from real values to complex ones.
template <class From, class To>
std::int64_t convert_to_complex(Conversion<From, To> convert, const From* in, To* out, std::size_t count) {
  std::int64_t clipped = 0;
  for (std::size_t i = 0; i < count; ++i) {
    out[2 * i] = convert(in[i], clipped);
    out[2 * i + 1] = convert.zero();
  }
  return clipped;
}

}  // namespace millrace
