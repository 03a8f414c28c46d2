#pragma once

#include <millrace/plugin.h>

#include <functional>

#include "runtime/spin.hpp"

namespace millrace {

/// The time that one block spent in one stage.
struct Slice {
  int stage = 0;
  int lane = 0;
  std::int64_t block = 0;
  Clock::time_point begin;
  double seconds = 0;
  bool is_ahead = false;  ///< In its prepare.
};

struct RunOptions {
  bool poison = false;  ///< Fill outputs with NaN first, so that what a stage leaves unwritten shows.
  bool mirror = true;   ///< Map rings twice where the system allows it.
  bool timing = true;   ///< Measure each stage.
  Clock::time_point launched = Clock::now();  ///< Where startup_s counts from.
  /// If set, every block is timed. It is called on the run's threads, several at once, and must not throw.
  std::function<void(const Slice&)> trace{};

  /// If set, it gets the rows that stages show, likewise.
  std::function<void(int stage, const mr_spectrum&)> show{};

  static RunOptions from_environment(Clock::time_point launched);
};

}  // namespace millrace
