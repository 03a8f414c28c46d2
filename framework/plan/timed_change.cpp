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

std::optional<ChangePlace> place_change(const When& when, std::span<const Timebase> timebases, const Steps& steps,
                                        std::int64_t not_before) {
  // A stage that makes one result of the whole stream could otherwise never be changed.
  const std::int64_t step_frames = steps.takes_whole_stream() ? 1 : steps.consume;
  for (std::size_t i = 0; i < timebases.size(); ++i) {
    const std::optional<std::int64_t> named = frame_at(when, timebases[i]);
    if (!named) continue;
    const std::int64_t frame =
        std::max({*named, not_before, when.kind == When::Kind::frame ? 0 : timebases[i].continuous_from});
    const std::int64_t step = (frame + step_frames - 1) / step_frames * step_frames;
    if (i + 1 == timebases.size() || step < timebases[i + 1].position) return ChangePlace{frame, step};
  }
  return std::nullopt;
}

}  // namespace millrace
