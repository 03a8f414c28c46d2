// Finds the tick that a sender rounds its time stamps to, from the steps between them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>

namespace millrace {

/// What a run of packets has in common. Their stamps count picoseconds, or else samples.
struct StampKind {
  double frames = 0;  ///< In a packet.
  double rate = 0;    ///< As the user or the sender states it; 0 if neither does.
  bool is_picoseconds = false;

  /// The time of a packet by the stated rate; 0 if that is not known.
  double stated_period() const { return !is_picoseconds ? frames : rate > 0 ? frames / rate * 1e12 : 0; }
};

/// The time from one packet's stamp to the next one's.
struct StampStep {
  std::uint64_t stamp;  ///< The fraction field of the second packet.
  double time;
};

/// The times of some steps, from the shortest to the longest.
using SortedSteps = std::span<const double>;

inline SortedSteps steps_within(SortedSteps steps, double low, double high) {
  return {std::ranges::lower_bound(steps, low), std::ranges::upper_bound(steps, high)};
}

/// Whether steps that are all alike are the stated period, to within one unit.
bool is_stated_period(const StampKind& kind, SortedSteps alike);

/// The highest power of ten that divides a whole number of picoseconds, up to a second.
double decimal_unit(double time);

/// The tick of stamps in picoseconds, or 0 if they show none. `usual` are the shortest of the steps, and `longer` the
/// commonest of the rest.
double tick_of_times(const StampKind& kind, SortedSteps steps, SortedSteps usual, SortedSteps longer);

/// The tick of stamps that count samples, or 0 if they show none. `history` has the steps as they came.
double tick_of_counts(const StampKind& kind, SortedSteps steps, const std::deque<StampStep>& history);

}  // namespace millrace
