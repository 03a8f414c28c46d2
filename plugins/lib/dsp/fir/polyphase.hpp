// Which input frames make which results, for CPU and CUDA code alike.
#pragma once

#include <cstdint>

#include "lib/dsp/element.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// Output m of a block is a weighted sum of `span` input frames from m * down / up, counting the
/// history as the block's first frames. Its weights are row m * down % up of the bank.
struct Polyphase {
  std::int64_t up = 1;
  std::int64_t down = 1;
  std::int64_t span = 1;
  std::int64_t elements = 1;  ///< In a frame; each is filtered by itself.
};

/// Overlap-save on the input with up - 1 zeros after each frame. A segment of `points` samples gives
/// the results for its last `fresh`; row r is element r % elements of segment r / elements.
struct OverlapSave {
  Polyphase filter;
  std::int64_t points = 0;
  std::int64_t fresh = 0;

  std::int64_t segments(std::int64_t out_frames) const {
    return out_frames > 0 ? (out_frames - 1) * filter.down / fresh + 1 : 0;
  }

  /// The position of a row's first point in the block's input, counting the inserted zeros. It is above -up.
  MILLRACE_ANYWHERE std::int64_t origin(std::int64_t row) const {
    return row / filter.elements * fresh - (points - fresh) + (filter.span - 1) * filter.up;
  }
  /// The input frames that a row covers. The block may end before them.
  MILLRACE_ANYWHERE std::int64_t first_frame(std::int64_t row) const { return divide_up(origin(row), filter.up); }
  /// The frame where a row's first window starts. That may be one before first_frame, under a zero that pads the bank.
  MILLRACE_ANYWHERE std::int64_t first_window(std::int64_t row) const {
    return row / filter.elements * fresh / filter.up;
  }
  MILLRACE_ANYWHERE std::int64_t end_frame(std::int64_t row) const {
    return divide_up(origin(row) + points, filter.up);
  }
};

}  // namespace millrace
