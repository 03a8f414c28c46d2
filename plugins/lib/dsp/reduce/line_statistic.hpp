// What the CPU and the GPU share of the reductions that cannot be built up from running totals. Each is of a line: the
// values of a frame that differ only in their index along one axis.
#pragma once

#include "lib/dsp/complex.hpp"

#ifndef __CUDACC_RTC__
#include <cstring>
#endif

namespace millrace {

enum class LineStatistic : std::uint8_t { argmax, median, deviation };

/// The type of a median or a standard deviation.
template <class T>
using LevelOf = std::conditional_t<std::is_same_v<RealOf<T>, float>, float, double>;

/// An unsigned integer that is in the order of the values of a real type. NaN is above all, and -0 equals 0.
template <class T>
struct OrderKey {
  using Type = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  static constexpr int bits = 8 * sizeof(T);
  static constexpr Type highest = ~Type{0};
  static constexpr Type zero = std::is_unsigned_v<T> ? 0 : Type{1} << (bits - 1);

  MILLRACE_ANYWHERE static Type of(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      Type word = 0;
      memcpy(&word, &value, sizeof word);
      constexpr auto infinity = static_cast<Type>(bits == 32 ? 0x7f800000 : 0x7ff0000000000000);
      const Type size = word & ~zero;
      // With masks in place of choices, loops over this are vectorised.
      const Type if_negative = Type{0} - (word >> (bits - 1));
      const Type if_nan = Type{0} - ((infinity - size) >> (bits - 1));
      return (zero + ((size ^ if_negative) - if_negative)) | if_nan;
    } else {
      return static_cast<Type>(value) + zero;  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  MILLRACE_ANYWHERE static double value_of(Type key) {
    if constexpr (std::is_floating_point_v<T>) {
      const Type word = key >= zero ? key - zero : (zero - key) | zero;
      T value = 0;
      memcpy(&value, &word, sizeof value);
      return value;
    } else {
      return static_cast<double>(static_cast<T>(key - zero));
    }
  }

  MILLRACE_ANYWHERE static bool is_nan(Type key) { return std::is_floating_point_v<T> && key == highest; }

  MILLRACE_ANYWHERE static LevelOf<T> halfway(Type lower, Type upper) {
    return static_cast<LevelOf<T>>(lower == upper ? value_of(lower) : value_of(lower) / 2 + value_of(upper) / 2);
  }
};

}  // namespace millrace
