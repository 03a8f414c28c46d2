// Writes the file of --trace.
#pragma once

#include <array>
#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// A run's timeline in the Trace Event format, which Perfetto opens. A chain is a process there, and a lane a thread.
///
/// Any thread may call `add`, and one thread the others. `mutex_` guards `added_`.
class TraceFile {
 public:
  /// Times count from `origin`. Throws if the file cannot be made.
  TraceFile(const std::string& path, const Plan& plan, Clock::time_point origin);

  void add(const TimelineSlice& slice);
  /// Writes what has been added, so that a long run's timeline does not pile up in memory.
  void drain();
  /// Throws if any write has failed.
  void close();

 private:
  struct Label {
    std::array<std::string, 2> names;  ///< As JSON strings. The second is for the stage's prepare.
    int first_row = 0;                 ///< The row of its chain's first lane.
  };

  std::string path_;
  Clock::time_point origin_;
  std::vector<Label> labels_;  ///< By stage.
  std::ofstream file_;
  int error_ = 0;
  std::mutex mutex_;
  std::vector<TimelineSlice> added_;
  std::vector<TimelineSlice> draining_;
};

}  // namespace millrace
