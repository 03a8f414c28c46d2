// The entries of the timeline that --trace writes. ChainTimer makes them.
#pragma once

#include <cstdint>
#include <functional>

#include "runtime/clock.hpp"

namespace millrace {

/// The time that one block spent in one stage.
struct TimelineSlice {
  int stage = 0;
  int lane = 0;
  std::int64_t block = 0;
  Clock::time_point begin;
  double seconds = 0;
  bool is_prepare = false;  ///< It was spent in the stage's prepare, and not in its process.
};

/// It is called on the run's threads, several at once, and must not throw.
using TimelineCallback = std::function<void(const TimelineSlice&)>;

}  // namespace millrace
