// Which frames of a part a beam's sum takes, as a bit for each.
#pragma once

#include "lib/dsp/matmul/beam_job.hpp"

namespace millrace {

/// Gaps are rare, and a copy of this for each sum would double the time to compile.
__device__ __noinline__ inline std::uint32_t frames_between_gaps(const RowFilter& filter, FramePart part,
                                                                 std::int64_t element) {
  std::uint32_t taken = 0;
  for (int i = 0; i < part.length; ++i) taken |= filter.takes(part.first + i, element) ? 1U << i : 0;
  return taken;
}

__device__ inline std::uint32_t frames_taken(const RowFilter& filter, FramePart part, std::int64_t element) {
  return filter.shares == nullptr ? (1U << part.length) - 1 : frames_between_gaps(filter, part, element);
}

}  // namespace millrace
