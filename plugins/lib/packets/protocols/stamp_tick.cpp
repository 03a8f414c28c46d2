#include "lib/packets/protocols/stamp_tick.hpp"

#include <cmath>

namespace millrace {
namespace {

/// Rounding makes two lengths of step, and hardly any others. This takes how many there are of each of the two. Losses
/// that have one length and come that often look the same.
bool looks_like_rounding(std::size_t usual, std::size_t rarer, SortedSteps steps) {
  const std::size_t others = steps.size() - usual - rarer;
  return rarer >= 4 && 12 * rarer >= steps.size() && 3 * others < rarer;
}

/// The samples in a tenth of a second, a hundredth and so on to a microsecond: the first that all stamps lie on, or 0.
double decimal_tick_of_counts(const StampKind& kind, const std::deque<StampStep>& history) {
  for (int places = 1; places <= 6; ++places) {
    const double tick = kind.rate / std::pow(10, places);
    const auto is_on_tick = [&](const StampStep& step) {
      const auto time = static_cast<std::int64_t>(step.stamp - history.front().stamp);
      return std::abs(std::remainder(static_cast<double>(time), tick)) <= 1;
    };
    // Any stamp is within 1 of a smaller tick, and exact ones lie on a tick that divides the packet.
    if (tick < 3) continue;
    const bool splits_packets = std::abs(std::remainder(kind.frames, tick)) > 1e-3;
    if (splits_packets && std::ranges::all_of(history, is_on_tick)) return tick;
  }
  return 0;
}

}  // namespace

bool is_stated_period(const StampKind& kind, SortedSteps alike) {
  return kind.stated_period() > alike.front() - 1 && kind.stated_period() < alike.back() + 1;
}

double decimal_unit(double time) {
  double unit = 1;
  while (unit < 1e12 && std::fmod(time, 10 * unit) == 0) unit *= 10;
  return unit;
}

double tick_of_times(const StampKind& kind, SortedSteps steps, SortedSteps usual, SortedSteps longer) {
  if (is_stated_period(kind, usual) || usual.front() <= 0) return 0;
  if (!looks_like_rounding(usual.size(), longer.size(), steps)) return 0;
  // The longer steps could still be losses, so one more sign is needed.
  const double tick = longer.front() - usual.front();
  const bool is_decimal = tick == decimal_unit(tick) && tick <= decimal_unit(usual.front());
  const bool is_stated_between = usual.back() < kind.stated_period() && kind.stated_period() < longer.front();
  return is_decimal || is_stated_between ? tick : 0;
}

double tick_of_counts(const StampKind& kind, SortedSteps steps, const std::deque<StampStep>& history) {
  const double frames = kind.frames;
  const double median = steps[(steps.size() - 1) / 2];
  const auto off_by = [&](double off) { return steps_within(steps, frames + off - 0.4, frames + off + 0.4).size(); };
  const bool is_often_one_off = looks_like_rounding(off_by(0), std::max(off_by(-1), off_by(1)), steps);
  const bool counts_the_frames = std::abs(median - frames) < 1 && !is_often_one_off;
  const bool counts_another_clock = std::abs(median - frames) > frames / 2;
  if (counts_the_frames || counts_another_clock) return 0;
  if (const double tick = decimal_tick_of_counts(kind, history); tick > 0) return tick;
  // The tick is then some part of the step, unless the steps can all be losses.
  const bool may_be_losses = steps[steps.size() / 16] == frames && (kind.rate > 0 || !is_often_one_off);
  const bool is_steady = 4 * steps_within(steps, median - 1, median + 1).size() > 3 * steps.size();
  return is_steady && !may_be_losses ? median : 0;
}

}  // namespace millrace
