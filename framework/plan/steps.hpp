#pragma once

#include <millrace/plugin.h>

#include <cstdint>

namespace millrace {

/// Frames [first, first + frames) of a stream.
struct Span {
  std::int64_t first = 0;
  std::int64_t frames = 0;
};

/// See mr_host.keep_axis.
struct KeptAxis {
  int input = 0;
  int from = 0;
  int to = 0;
  std::int64_t first = 0;
  std::int64_t step = 1;
};

/// What one block means to one stage. Positions are frame indices in the stage's streams.
struct Cut {
  std::int64_t in_first = 0;
  std::int64_t in_frames = 0;
  std::int64_t steps = 0;
  std::int64_t out_first = 0;
  std::int64_t out_frames = 0;
  std::int64_t taken = 0;     ///< All input before this position is dealt with.
  std::int64_t leftover = 0;  ///< Frames of a dropped tail.
};

/// How a stage's output depends on its input. See mr_setup.
struct Steps {
  std::int64_t consume = 1;
  std::int64_t produce = 1;
  std::int64_t window = 1;
  std::int64_t lead = 0;
  std::uint32_t tail = MR_TAIL_DROP;
  bool stateless = false;
  bool variable = false;
  bool accumulates = false;
  bool replayable = false;
  bool ticks = false;
  bool splits = false;
  std::uint32_t merge = MR_MERGE_NONE;
  bool keeps_samples = false;
  bool marks_gaps = false;
  double share_exponent = 1;

  bool takes_whole_stream() const { return consume == MR_WHOLE_STREAM; }
  /// A decoder works in tiles, but frame for frame.
  Steps for_marks() const { return keeps_samples ? Steps{} : *this; }

  /// Blocks are made of units: steps, or single frames if the stage accumulates. One starts every
  /// hop() frames and needs span() of them.
  std::int64_t hop() const { return accumulates ? 1 : consume; }
  std::int64_t span() const { return accumulates ? 1 : window; }
  std::int64_t frames_for(std::int64_t units) const { return units > 0 ? (units - 1) * hop() + span() : 0; }

  /// The most steps in a block of `units`.
  std::int64_t max_steps(std::int64_t units, bool is_source) const {
    // A part-done step may end in the block, and a kept tail may follow it.
    return (accumulates ? (units + consume - 1) / consume + 1 : units) + (variable && !is_source ? 1 : 0);
  }

  /// The whole units from the one at `position`, a multiple of hop(), with input up to `end`.
  std::int64_t units(std::int64_t position, std::int64_t end) const;

  /// Those units. If `last`, the tail too, which `whole` false drops whatever the stage's policy.
  Cut cut(std::int64_t position, std::int64_t end, bool last, bool whole = true) const;
};

}  // namespace millrace
