// A formula can make anything of what stands for a lost value, NaN included, and a filter or a beam after it would
// spread that. So such stages put the zeros back.
#pragma once

#include <cstring>
#include <millrace/stage/block.hpp>

#include "lib/gaps/stretches.hpp"

namespace millrace {

/// Of the first output, whose frames have this shape.
inline void erase_lost(const CpuBlock& block, const Shape& shape) {
  const mr_port& out = block.output();
  for (const mr_mark* gap : marks_of(out)) {
    if (!is_lost_stretch(gap)) continue;
    const std::int64_t bytes = out.frame_bytes / Shares::count(shape, ~0U);
    char* const frames = static_cast<char*>(out.data) + (gap->position - out.position) * out.frame_bytes;
    for_each_alike(shape, gap->axes, gap->shares, [&](std::int64_t first, std::int64_t end, float share) {
      for (std::int64_t frame = 0; share == 0 && frame < gap->frames; ++frame)
        std::memset(frames + frame * out.frame_bytes + first * bytes, 0, (end - first) * bytes);
    });
  }
}

}  // namespace millrace
