#include "report/units.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace millrace {

std::string with_prefix(double value, const std::string& unit, int digits) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  std::size_t power = 0;
  for (; std::abs(value) >= 999.95 && power + 1 < prefixes.size(); ++power) value /= 1000;
  return fmt::format("{:.{}g} {}{}", value, digits, prefixes[power], unit);
}

std::string binary_size(std::int64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto value = static_cast<double>(bytes);
  std::size_t power = 0;
  for (; value >= 1024 && power + 1 < units.size(); ++power) value /= 1024;
  return fmt::format("{:.4g} {}", value, units[power]);
}

std::string count_of_cores(double count) {
  return fmt::format("{:.{}g} {}", count, count < 999.5 ? 3 : 6, count == 1 ? "core" : "cores");
}

std::string short_time(double seconds) {
  if (seconds < 999.5e-6) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.1f} s", seconds);
}

std::string clock_time(double seconds) {
  const std::int64_t whole = std::llround(std::fmin(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace millrace
