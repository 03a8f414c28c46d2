// Measures how long each stage of a GPU chain is busy, with events between the stages.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "runtime/clock.hpp"

namespace millrace {

/// Events slow the launches, so only bursts of consecutive blocks are timed, and the times of the others are
/// estimated from the last burst. A block's interval includes its wait behind other lanes, so a
/// stage's busy time is the union of its intervals, not their sum.
///
/// Threads: only the GPU driver uses it. Blocks must begin in order, and end in order.
class GpuTimer {
 public:
  struct Measurement {
    double busy_s = 0;
    /// The interval itself, if the block was timed.
    Clock::time_point begin{};
    double seconds = 0;
  };

  GpuTimer(Backend& backend, int calls, int lanes, bool times_all);

  /// Decides whether the lane's new block is timed.
  bool begin_block(int lane);
  bool is_timed(int lane) const { return lanes_[lane].burst >= 0; }
  /// StageCall before each call, and with `boundary` = their number after the last.
  void record_boundary(int lane, int boundary, Queue& queue);
  /// Call it for each call of a block that has ended, in order.
  Measurement measure(int lane, int call, std::int64_t frames);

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
    std::vector<std::unique_ptr<Event>> boundaries;
    std::int64_t burst = -1;   ///< -1 if its block is not timed.
    std::int64_t index = 0;    ///< Of its block in the burst.
    bool is_settling = false;  ///< Its block is among the first after a gap, so its time is estimated.
    double reached = 0;        ///< The end of the last call that was measured.
  };
  /// The start of a burst. CUDA gives times as floats, so they count from here to keep their precision.
  struct Origin {
    std::unique_ptr<Event> event;
    Clock::time_point time{};
  };

  std::int64_t burst_length_;
  bool times_all_;
  std::vector<Lane> lanes_;
  std::vector<Origin> origins_;  ///< Two are enough, since a burst has more blocks than there are lanes.
  std::vector<CallTimes> calls_;
  std::int64_t burst_ = -1;
  std::int64_t blocks_ = 0;  ///< Begun since the start of the burst.
  std::int64_t gap_ = 0;     ///< How many untimed blocks follow the burst.
  bool follows_gap_ = false;
};

}  // namespace millrace
