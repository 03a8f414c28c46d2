#include "lib/drawing/ticks.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace millrace {
namespace {

std::string label_of(double value, double step) {
  std::array<char, 64> digits{};
  const int decimals = std::clamp(static_cast<int>(-std::floor(std::log10(step) + 1e-9)), 0, 15);
  const bool plain = std::abs(value) < 1e15 && step > 1e-15;
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), value == 0 ? 0 : value,
                        plain ? std::chars_format::fixed : std::chars_format::general, plain ? decimals : 4)
              .ptr};
}

}  // namespace

Ticks choose_ticks(const AxisRange& range, int room, bool stacked) {
  constexpr std::array prefixes{"n", "\u00b5", "m", "", "k", "M", "G"};
  const double largest = std::max(std::abs(range.low), std::abs(range.high));
  double power = std::floor(std::log10(largest) / 3);
  // Radio people say 1420 MHz, and nobody says kiloseconds.
  if (range.unit == "Hz" && largest < 1e10) power = std::min(power, 2.0);
  power = range.unit == "Hz" ? std::clamp(power, 0.0, 3.0) : (range.unit == "s" ? std::clamp(power, -3.0, 0.0) : 0);
  Ticks ticks{{}, range.quantity};
  if (!range.unit.empty()) ticks.title += " (" + (prefixes[static_cast<int>(power) + 3] + range.unit) + ")";

  const double scale = std::pow(1000, power);
  const double low = range.low / scale;
  const double high = range.high / scale;
  if (!(high - low > 1e-14 * largest / scale) || !std::isfinite(high - low)) return ticks;
  // Counts, such as frames, have no unit and no fractions.
  const double finest = range.unit.empty() && high - low >= 1 ? std::max(1.0, (high - low) / 12) : (high - low) / 12;
  double step = std::pow(10, std::floor(std::log10(finest)));
  for (int turn = 0;; step *= turn++ % 3 == 1 ? 2.5 : 2) {
    const double each =
        stacked ? 1 : static_cast<double>(std::max(label_of(low, step).size(), label_of(high, step).size()) + 3);
    if (step >= finest && (high - low) / step * each <= room) break;
  }
  const std::int64_t last = std::llround(std::floor(high / step + 1e-9));
  for (std::int64_t i = std::llround(std::ceil(low / step - 1e-9)); i <= last; ++i) {
    const double value = static_cast<double>(i) * step;
    ticks.marks.push_back({range.share(value * scale), label_of(value, step)});
  }
  return ticks;
}

}  // namespace millrace
