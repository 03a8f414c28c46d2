// Which sources may have their files mapped or pinned, and what the plan must provide for that.
#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// A pinned window is this many blocks. Pinning a smaller one costs more for each byte.
constexpr int window_blocks = 4;
/// The one in use, and the next.
constexpr int max_pinned_windows = 2;

/// Whether the last-level cache has room for a ring of the largest blocks, and for the file's bytes that pass it.
inline bool is_large_cache(std::int64_t bytes) { return bytes >= 256 << 20; }

/// Sets each stage's file_access. The engine's block size must be settled.
void plan_file_access(Plan& plan);

/// Whether the chain starts with the copy that takes a source's frames from pinned windows.
bool reads_windows(const Plan& plan, const Chain& chain);

/// Whether a mapped source's ring is meant to stay in the CPU's cache, from which the GPU takes it faster than from
/// memory. If not, it is filled past the cache.
bool keeps_ring_in_cache(const Plan& plan, const PlannedStage& source);

/// The most bytes of a source's file that one window holds.
std::int64_t window_bytes(const Plan& plan, const PlannedStage& source);

/// The frames that a source's ring needs beyond the usual ones.
std::int64_t frames_for_file_access(const Plan& plan, const PlannedStage& source);

}  // namespace millrace
