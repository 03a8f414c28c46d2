#include "plan/steps.hpp"

#include <algorithm>

namespace millrace {

std::int64_t Steps::units(std::int64_t position, std::int64_t end) const {
  const std::int64_t frames = end - (position - lead);
  return frames < span() ? 0 : (frames - span()) / hop() + 1;
}

Cut Steps::cut(std::int64_t position, std::int64_t end, bool last, bool whole) const {
  const std::int64_t count = units(position, end);
  const std::int64_t next = position + count * hop();
  const std::int64_t steps_before = position / consume;
  const std::int64_t steps_after = next / consume;
  Cut cut;
  cut.in_first = position - lead;
  cut.in_frames = frames_for(count);
  cut.steps = steps_after - steps_before;
  cut.out_first = steps_before * produce;
  cut.out_frames = cut.steps * produce;
  cut.taken = last ? end : std::min(end, next);
  if (!last) return cut;

  // The tail is what no step has seen, apart from frames that a hop longer than the window skips.
  const std::int64_t seen =
      steps_after > 0 ? steps_after * consume + std::max<std::int64_t>(0, window - consume) - lead : 0;
  if (end <= seen) return cut;
  if (tail == MR_TAIL_DROP || !whole) {
    cut.leftover = end - seen;
    return cut;
  }
  cut.in_frames = end - cut.in_first;
  cut.steps += 1;
  const std::int64_t fresh =
      tail == MR_TAIL_TRIM ? std::clamp<std::int64_t>(end - steps_after * consume, 0, consume) : consume;
  cut.out_frames += static_cast<std::int64_t>((__int128_t{fresh} * produce + consume - 1) / consume);
  return cut;
}

}  // namespace millrace
