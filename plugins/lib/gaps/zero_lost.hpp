// Sets the lost values of a block's output back to zero, on the CPU. A logarithm or a formula can turn those zeros into
// anything, NaN included, and a later filter or beam would spread that.
#pragma once

#include <cstring>
#include <millrace/stage/block.hpp>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// Calls `body(first, count)` for each run of lost elements, counted from the port's start. Its frames have this shape.
template <class Body>
void for_each_lost(const mr_port& port, const Shape& shape, Body body) {
  const std::int64_t elements = Shares::count(shape, ~0U);
  for (const mr_mark* gap : marks_of(port)) {
    if (!is_filled_gap(gap)) continue;
    for_each_equal_range(shape, gap->axes, gap->shares, [&](std::int64_t first, std::int64_t end, float share) {
      for (std::int64_t frame = 0; share == 0 && frame < gap->frames; ++frame)
        body((gap->position - port.position + frame) * elements + first, end - first);
    });
  }
}

/// Works on the first output, whose frames have this shape.
inline void zero_lost(const CpuBlock& block, const Shape& shape) {
  const mr_port& out = block.output();
  const std::int64_t bytes = out.frame_bytes / Shares::count(shape, ~0U);
  for_each_lost(out, shape, [&](std::int64_t first, std::int64_t count) {
    std::memset(static_cast<char*>(out.data) + first * bytes, 0, count * bytes);
  });
}

}  // namespace millrace
