// How far a stream of events has come.
#pragma once

#include <cmath>
#include <limits>

#include "plan/steps.hpp"

namespace millrace {

/// An mr_progress, and what the engine passes on with it. Its times count from the events' start.
struct Progress {
  static constexpr double never = std::numeric_limits<double>::infinity();

  double settled = -never;
  double promised = -never;
  /// How far the search has come. `settled` is below that by as much as stages hold events back.
  double searched = -never;
  /// False once time has gone back, as it may at a capture. No stage is then at fault for events out of order.
  bool is_ordered = true;
  double doubt_from = -never;
  double doubt_until = -never;

  bool operator==(const Progress&) const = default;

  mr_progress abi() const { return {MR_PROGRESS_SIZE, settled, promised, doubt_from, doubt_until}; }
};

/// Whether a time is earlier than another by more than two ways of working it out can differ. NaN is.
inline bool is_earlier(double time, double other) {
  const bool is_level = std::isfinite(time) && other - time <= 2e-15 * std::abs(time);
  return !(time >= other) && !is_level;
}

/// What one block gets of an input of events.
struct EventBlock {
  Span rows;  ///< Only of an input that goes by time. Others are read in steps.
  Progress progress;
};

}  // namespace millrace
