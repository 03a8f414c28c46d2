// The stretches of time in which a gate is open, and the frames that fall in them.
#pragma once

#include <cmath>
#include <cstdint>
#include <deque>
#include <millrace/stage/timebase.hpp>
#include <span>
#include <vector>

namespace millrace {

/// Frames [first, end) of a block.
struct GatePiece {
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::int64_t open_until = 0;  ///< As far as is known. It may lie beyond the block.
};

/// Times are in seconds from the samples' start. A frame lasts until the next, and passes if the gate is open for any
/// of that time.
class GateTimes {
 public:
  /// `added_s` is the most that has been added to any time, which sets how exact it is.
  void set_added(double added_s) { added_s_ = added_s; }

  /// Stretches come in order of `from`. Returns false if frames of this one have gone by without passing.
  bool open(double from, double until);
  /// Whether a time is earlier than another by more than rounding.
  bool is_before(double time, double other) const { return time < other - slack(other); }
  /// Whether a frame is earlier than the end of those that have been cut.
  bool goes_back(const Timebase& timebase, std::int64_t frame) const;
  /// What passes of frames [first, end), which all have this timebase. It is valid until the next call.
  std::span<const GatePiece> cut(const Timebase& timebase, std::int64_t first, std::int64_t end);

 private:
  struct Stretch {
    double from = HUGE_VAL;
    double until = -HUGE_VAL;
  };

  /// How far from this time another may be, and still stand for the same moment.
  double slack(double time) const;

  double added_s_ = 0;
  double frame_s_ = 0;
  double now_ = -HUGE_VAL;         ///< The end of the frames that have been cut.
  std::deque<Stretch> stretches_;  ///< In order, with time between them.
  Stretch last_passed_;
  std::vector<GatePiece> pieces_;
};

}  // namespace millrace
