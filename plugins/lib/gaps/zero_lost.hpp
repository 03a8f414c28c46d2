// Sets the lost values of a block's output back to zero, on the CPU. A logarithm or a formula can turn those zeros into
// anything, NaN included, and a later filter or beam would spread that.
#pragma once

#include <cstring>
#include <millrace/stage/block.hpp>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// Works on the first output, whose frames have this shape.
inline void zero_lost(const CpuBlock& block, const Shape& shape) {
  const mr_port& out = block.output();
  for (const mr_mark* gap : marks_of(out)) {
    if (!is_filled_gap(gap)) continue;
    const std::int64_t bytes = out.frame_bytes / Shares::count(shape, ~0U);
    char* const frames = static_cast<char*>(out.data) + (gap->position - out.position) * out.frame_bytes;
    for_each_equal_range(shape, gap->axes, gap->shares, [&](std::int64_t first, std::int64_t end, float share) {
      for (std::int64_t frame = 0; share == 0 && frame < gap->frames; ++frame)
        std::memset(frames + frame * out.frame_bytes + first * bytes, 0, (end - first) * bytes);
    });
  }
}

}  // namespace millrace
