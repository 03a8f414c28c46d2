// Converts times that count leap seconds, as VDIF's and GPS's do, to Unix time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace millrace {

/// The Unix time at which `elapsed` seconds, leap seconds among them, have passed since the Unix time `epoch`.
inline std::int64_t unix_second_after(std::int64_t epoch, std::int64_t elapsed) {
  // The midnights that followed a leap second, from 1981 to 2017.
  static constexpr std::array<std::int64_t, 18> leaps{
      362793600, 394329600, 425865600, 489024000, 567993600,  631152000,  662688000,  709948800,  741484800,
      773020800, 820454400, 867715200, 915148800, 1136073600, 1230768000, 1341100800, 1435708800, 1483228800};
  std::int64_t second = epoch + elapsed;
  if (epoch >= leaps.back()) return second;
  for (const auto* leap = std::ranges::upper_bound(leaps, epoch); leap != leaps.end() && second > *leap; ++leap)
    --second;
  return second;
}

}  // namespace millrace
