// Parses numbers with units and prefixes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

struct Quantity {
  double real = 0;
  std::optional<std::int64_t> integer;  ///< If it is a whole number that fits.
  std::string unit;                     ///< "Hz" (samples per second too), "s", "B" or "".
  long double precise = 0;              ///< `real`, before it was rounded to a double.
};

/// Reads 4MiB, 2.4 MHz, 2.4e6, 20 MS/s, 250ms, 1_000_000 or 0x1000. Returns nothing unless it is a finite number.
std::optional<Quantity> parse_quantity(std::string_view written);

}  // namespace millrace
