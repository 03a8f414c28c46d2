// Rounding and clipping of a value to an integer type.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

constexpr const char* clipped_warning = "values were outside the type's range and were saturated";

/// Converts a value to To. For an integer it rounds (ties to even) and saturates, and NaN gives 0. Saturated values and
/// NaNs are counted in `clipped`.
template <class To, class R, class Count>
MILLRACE_ANYWHERE To quantise(R value, Count& clipped) {
  if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value);
  } else {
    constexpr auto highest =
        static_cast<To>(~std::uint64_t{0} >> (64 - 8 * sizeof(To) + (std::is_unsigned_v<To> ? 0 : 1)));
    constexpr auto lowest = static_cast<To>(~highest);
    // The highest value itself may not be exact in R, but one more, a power of two, is.
    constexpr R above = 2 * static_cast<R>((highest >> 1) + 1);
    const R rounded = std::rint(value);
    const bool fits = rounded >= static_cast<R>(lowest) && rounded < above;
    clipped += fits ? 0 : 1;
    const To limit = rounded > 0 ? highest : (rounded < 0 ? lowest : To{});
    const To exact = static_cast<To>(fits ? rounded : 0);
    return fits ? exact : limit;
  }
}

}  // namespace millrace
