// Steps through the captures on a block's input.
#pragma once

#include <millrace/plugin.h>

#include <cstdint>

namespace millrace {

/// It points at the timebase of the frame that it was last moved to.
class CaptureCursor {
 public:
  explicit CaptureCursor(const mr_port& input) : input_(input), timebase_(input.timebase) {}

  /// Frames count from the block's first, and must not go back. Returns the end of those that have the same timebase.
  std::int64_t move_to(std::int64_t frame) {
    for (; next_ < input_.mark_count; ++next_) {
      const mr_mark& mark = *input_.marks[next_];
      if (mark.kind != MR_MARK_CAPTURE) continue;
      if (mark.position - input_.position > frame) return mark.position - input_.position;
      timebase_ = mark.timebase;
    }
    return input_.frames;
  }

  const mr_timebase* operator->() const { return timebase_; }
  const mr_timebase& operator*() const { return *timebase_; }

 private:
  const mr_port& input_;
  const mr_timebase* timebase_;
  std::int64_t next_ = 0;
};

}  // namespace millrace
