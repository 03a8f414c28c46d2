// The arithmetic of steps: which frames a stage reads and writes for a block.
#pragma once

#include <millrace/plugin.h>

#include <algorithm>
#include <cstdint>

namespace millrace {

/// Frames [first, first + frames) of a stream.
struct Span {
  std::int64_t first = 0;
  std::int64_t frames = 0;
};

/// An axis of an input that a stage passes to its outputs index by index. See mr_host.keep_axis.
struct KeptAxis {
  int input = 0;
  int from = 0;
  int to = 0;
  std::int64_t first = 0;
  std::int64_t step = 1;
};

/// The frames that one stage reads and writes for one block. The input is its first; see PlannedStage::input_span.
struct BlockRange {
  std::int64_t in_first = 0;
  std::int64_t in_frames = 0;
  std::int64_t steps = 0;
  std::int64_t out_first = 0;
  std::int64_t out_frames = 0;
  std::int64_t taken = 0;     ///< All input before this position is dealt with.
  std::int64_t leftover = 0;  ///< Frames of a dropped tail.
};

/// How a stage's output depends on one input. Step s reads `window` frames from s * consume - lead, and writes
/// `produce` frames. An FFT of 1024 points with a hop of 512 has consume 512, window 1024 and produce 1.
///
/// Blocks are made of units. A unit is a step, or a single frame if the stage accumulates.
struct Steps {
  std::int64_t consume = 1;
  std::int64_t produce = 1;
  std::int64_t window = 1;
  std::int64_t lead = 0;
  std::uint32_t tail = MR_TAIL_DROP;
  bool accumulates = false;  ///< See MR_ACCUMULATES.
  std::int64_t trail = 0;    ///< See mr_setup.

  bool operator==(const Steps&) const = default;

  bool takes_whole_stream() const { return consume == MR_WHOLE_STREAM; }
  /// Whether a step reads its own frames and no others.
  bool has_no_overlap() const { return window == consume && lead == 0; }

  /// The frames from the start of one unit to the next.
  std::int64_t hop() const { return accumulates ? 1 : consume; }
  /// The frames that one unit reads.
  std::int64_t span() const { return accumulates ? 1 : window; }
  std::int64_t frames_for(std::int64_t units) const { return units > 0 ? (units - 1) * hop() + span() : 0; }

  /// How many whole units there are from `position`, a multiple of hop(), with input up to `end`.
  std::int64_t units(std::int64_t position, std::int64_t end) const;

  /// The block of those units. The `last` block has the tail too, unless the stream broke off (`is_whole` is false).
  /// With a trail, `end` may lie beyond the stream's own `frames`.
  BlockRange range(std::int64_t position, std::int64_t end, bool last, bool is_whole = true,
                   std::int64_t frames = INT64_MAX) const;

  /// How far windows may reach in a whole stream of this many frames.
  std::int64_t reach(std::int64_t frames) const { return frames + trail; }
  /// Such a stream as one block.
  BlockRange whole(std::int64_t frames) const { return range(0, reach(frames), true, true, frames); }
};

// These are inline, since the schedule calls them for each block.

inline std::int64_t Steps::units(std::int64_t position, std::int64_t end) const {
  const std::int64_t frames = end - (position - lead);
  return frames < span() ? 0 : (frames - span()) / hop() + 1;
}

inline BlockRange Steps::range(std::int64_t position, std::int64_t end, bool last, bool is_whole,
                               std::int64_t frames) const {
  const std::int64_t there = std::min(end, frames);
  const std::int64_t count = units(position, end);
  const std::int64_t next = position + count * hop();
  const std::int64_t steps_before = position / consume;
  const std::int64_t steps_after = next / consume;
  BlockRange range;
  range.in_first = position - lead;
  range.in_frames = count > 0 ? std::min(frames_for(count), there - range.in_first) : 0;
  range.steps = steps_after - steps_before;
  range.out_first = steps_before * produce;
  range.out_frames = range.steps * produce;
  range.taken = last ? there : std::min(there, next);
  if (!last) return range;

  // The tail is what no step has seen, apart from frames that a hop longer than the window skips.
  const std::int64_t trailing = std::min(trail, std::max<std::int64_t>(0, window - lead - consume));
  const std::int64_t seen =
      steps_after > 0 ? steps_after * consume + std::max<std::int64_t>(0, window - consume) - lead - trailing : 0;
  if (there <= seen) return range;
  if (tail == MR_TAIL_DROP || !is_whole) {
    range.leftover = there - seen;
    return range;
  }
  range.in_frames = there - range.in_first;
  range.steps += 1;
  const std::int64_t fresh =
      tail == MR_TAIL_TRIM ? std::clamp<std::int64_t>(there - steps_after * consume, 0, consume) : consume;
  range.out_frames += static_cast<std::int64_t>((__int128_t{fresh} * produce + consume - 1) / consume);
  return range;
}

}  // namespace millrace
