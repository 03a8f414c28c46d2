#include "plan/timed_change.hpp"

#include <algorithm>
#include <cmath>

namespace millrace {

std::optional<std::int64_t> frame_at(const When& when, const Timebase& timebase) {
  long double frame = when.count;
  if (when.kind != When::Kind::frame) {
    const bool is_utc = when.kind == When::Kind::utc;
    if (timebase.frame_rate <= 0 || (is_utc && timebase.time_ns == 0)) return std::nullopt;
    const long double frames_per_ns = timebase.frame_rate / 1e9L;
    frame = is_utc ? (when.count - timebase.time_ns) * frames_per_ns + timebase.position
                   : when.count * frames_per_ns - timebase.skipped;
    // Times are rounded to nanoseconds, and a frame's own time must give that frame.
    frame = std::ceil(frame - std::min(frames_per_ns, 0.25L));
  }
  return static_cast<std::int64_t>(std::clamp(frame, -0x1p61L, 0x1p61L));
}

std::int64_t next_step_start(const Steps& steps, std::int64_t frame) {
  // A stage that makes one result of the whole stream could otherwise never be changed.
  const std::int64_t frames = steps.takes_whole_stream() ? 1 : steps.consume;
  return (std::max<std::int64_t>(frame, 0) + frames - 1) / frames * frames;
}

}  // namespace millrace
