// What a formula knows of the time and the tuning of a stretch of frames, for CPU and CUDA code alike.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

struct FrameClock {
  std::int64_t position;  ///< In the stream, of the frame that `seconds_of` counts from.
  double skipped;         ///< As in mr_timebase.
  double frame_rate;
  double retune;  ///< How far the centre frequency is from the plan's.

  /// Each time comes from the frame's number in the stream, so no error builds up and blocks make no difference.
  MILLRACE_ANYWHERE double seconds_at(double number) const { return (number + skipped) / frame_rate; }
  MILLRACE_ANYWHERE double seconds_of(std::int64_t frame) const {
    return seconds_at(static_cast<double>(position + frame));
  }
};

}  // namespace millrace
