#pragma once

#include <millrace/plugin.h>

#include <complex>
#include <cstdint>
#include <ostream>
#include <type_traits>

namespace millrace {

/// The type of one element of a frame.
struct Dtype {
  mr_dtype code = 0;

  constexpr int bits() const { return static_cast<int>(code & MR_DTYPE_BITS); }
  constexpr int components() const { return is_complex() ? 2 : 1; }
  constexpr std::int64_t bytes() const { return std::int64_t{bits()} / 8 * components(); }
  constexpr bool is_float() const { return (code & MR_DTYPE_KIND) == MR_FLOAT; }
  constexpr bool is_unsigned() const { return (code & MR_DTYPE_KIND) == MR_UNSIGNED; }
  constexpr bool is_complex() const { return (code & MR_COMPLEX) != 0; }
  constexpr bool is_big_endian() const { return (code & MR_BIG_ENDIAN) != 0; }

  constexpr Dtype real() const { return {code & ~mr_dtype{MR_COMPLEX}}; }
  constexpr Dtype complex() const { return {code | MR_COMPLEX}; }
  constexpr Dtype little_endian() const { return {code & ~mr_dtype{MR_BIG_ENDIAN}}; }
  /// Itself if floating-point, else f32 or cf32.
  constexpr Dtype floating() const { return is_float() ? *this : Dtype{(code & MR_COMPLEX) | MR_FLOAT | 32U}; }

  constexpr bool operator==(const Dtype&) const = default;
};

inline std::ostream& operator<<(std::ostream& out, Dtype dtype) {
  const char integer = dtype.is_unsigned() ? 'u' : 'i';
  return out << (dtype.is_complex() ? "c" : "") << (dtype.is_float() ? 'f' : integer) << dtype.bits()
             << (dtype.is_big_endian() ? "_be" : "");
}

/// The dtype of an arithmetic type or a std::complex.
template <class T>
constexpr Dtype dtype_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return {MR_FLOAT | mr_dtype{8 * sizeof(T)}};
  } else if constexpr (std::is_integral_v<T>) {
    return {(std::is_signed_v<T> ? MR_SIGNED : MR_UNSIGNED) | mr_dtype{8 * sizeof(T)}};
  } else {
    return dtype_of<typename T::value_type>().complex();
  }
}

}  // namespace millrace
