// Units of values that the shipped stages tell each other, beside those of plugin.h. No file keeps them.
#pragma once

#include <millrace/plugin.h>

#include <cstdint>

namespace millrace {

/// An envelope, such as abs(x), whose square is a power.
constexpr std::uint32_t unit_magnitude = 0x100;
/// A logarithm on any scale but that of dB.
constexpr std::uint32_t unit_logarithm = 0x101;

/// Without those two, which have no bearing on how a value is stored or scaled.
constexpr std::uint32_t stored_unit(std::uint32_t unit) {
  return unit == unit_magnitude || unit == unit_logarithm ? std::uint32_t{MR_UNIT_NONE} : unit;
}

}  // namespace millrace
