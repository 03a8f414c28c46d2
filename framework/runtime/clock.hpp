// The clock that a run measures all time with.
#pragma once

#include <chrono>

namespace millrace {

using Clock = std::chrono::steady_clock;

inline double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

}  // namespace millrace
