#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "runtime/task.hpp"

namespace millrace {

/// Times a chain's stages on the GPU with events.
///
/// Events slow the launches, so only bursts of consecutive blocks are timed, and the others are
/// charged at the last burst's rate. A block's interval includes its wait behind other lanes, so a
/// stage's busy time is the union of its intervals, not their sum.
class GpuTimer {
 public:
  GpuTimer(Backend& backend, int stages, int lanes);

  /// Call before each stage, and with `boundary` = the number of stages after the last.
  void mark(const Task& task, int boundary, Queue& queue);
  /// Sets the busy times of a task that has ended.
  void charge(Task& task);

 private:
  struct Interval {
    double begin = 0;
    double end = 0;
  };
  struct StageTimes {
    std::vector<Interval> covered;  ///< In this burst: sorted and disjoint.
    double seconds = 0;
    double frames = 0;
    double seconds_per_frame = 0;

    /// Returns how much of the interval was not covered yet.
    double cover(Interval interval);
  };

  /// -1 if the task is not timed.
  std::int64_t burst_of(const Task& task) const;

  std::int64_t burst_length_;
  std::vector<std::vector<std::unique_ptr<Event>>> marks_;  ///< By lane, then boundary.
  /// Times are floats, so they count from the start of their burst.
  std::vector<std::unique_ptr<Event>> origins_;
  std::vector<StageTimes> stages_;
  std::int64_t burst_ = 0;
};

}  // namespace millrace
