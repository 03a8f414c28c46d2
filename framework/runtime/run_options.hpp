// The settings of a run that do not come from its config.
#pragma once

#include <millrace/plugin.h>

#include <functional>
#include <memory>

#include "runtime/clock.hpp"
#include "runtime/control/rank_sync.hpp"
#include "runtime/observe/timeline.hpp"

namespace millrace {

class OutputLocks;

struct RunOptions {
  bool poison = false;  ///< Fill outputs with NaN first, so that what a stage leaves unwritten shows.
  bool mirror = true;   ///< Map rings twice where the system allows it.
  bool timing = true;   ///< Measure each stage.
  Clock::time_point launched = Clock::now();  ///< Where startup_s counts from.
  /// Fill in Statistics::activity. Only for a run that has the process to itself.
  bool samples_activity = false;
  /// The run shares its process with a program that may use the GPU too.
  bool is_embedded = false;
  /// If this is set, every block is timed.
  TimelineCallback trace{};
  /// If this is set, it gets the spectra that stages offer to the web page. It is called as `trace` is.
  std::function<void(int stage, const mr_spectrum&)> show{};
  /// Null unless the run is one rank of an MPI job.
  RankSync* rank_sync = nullptr;
  /// For a caller that had to lock the outputs before the run. Otherwise the run does. It unlocks them when it is over.
  std::shared_ptr<OutputLocks> locks{};

  /// Reads MILLRACE_POISON, MILLRACE_NO_MIRROR and MILLRACE_NO_TIMING.
  static RunOptions from_environment(Clock::time_point launched);
};

}  // namespace millrace
