#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "runtime/clock.hpp"

namespace millrace {

/// Times the calls of a chain on the GPU with events. Its blocks must begin in order, and end in order.
///
/// Events slow the launches, so only bursts of consecutive blocks are timed, and the others are
/// charged at the last burst's rate. A block's interval includes its wait behind other lanes, so a
/// stage's busy time is the union of its intervals, not their sum.
class GpuTimer {
 public:
  struct Charge {
    double busy_s = 0;
    /// Of a timed block.
    Clock::time_point begin{};
    double seconds = 0;
  };

  GpuTimer(Backend& backend, int calls, int lanes, bool times_all);

  /// Decides whether the lane's new block is timed.
  bool begin(int lane);
  bool is_timed(int lane) const { return lanes_[lane].burst >= 0; }
  /// StageCall before each call, and with `boundary` = their number after the last.
  void mark(int lane, int boundary, Queue& queue);
  /// For each call of a block that has ended, in order.
  Charge charge(int lane, int call, std::int64_t frames);

 private:
  struct Interval {
    double begin = 0;
    double end = 0;
  };
  struct CallTimes {
    std::vector<Interval> covered;  ///< In this burst: sorted and disjoint.
    double seconds = 0;
    double frames = 0;
    double seconds_per_frame = 0;

    /// Returns how much of the interval was not covered yet.
    double cover(Interval interval);
  };
  struct Lane {
    std::vector<std::unique_ptr<Event>> marks;
    std::int64_t burst = -1;
    std::int64_t index = 0;  ///< In its burst.
    bool is_settling = false;
    double reached = 0;  ///< The end of the last call that was charged.
  };
  /// Times are floats, so they count from the start of their burst.
  struct Origin {
    std::unique_ptr<Event> event;
    Clock::time_point time{};
  };

  std::int64_t burst_length_;
  bool times_all_;
  std::vector<Lane> lanes_;
  std::vector<Origin> origins_;  ///< Two, since a burst is longer than there are lanes.
  std::vector<CallTimes> calls_;
  std::int64_t burst_ = -1;
  std::int64_t blocks_ = 0;  ///< Since it began.
  std::int64_t gap_ = 0;     ///< Untimed blocks after it.
  bool follows_gap_ = false;
};

}  // namespace millrace
