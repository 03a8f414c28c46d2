#include "plan/planned_stage.hpp"

#include <algorithm>

namespace millrace {
namespace {

std::int64_t capped(__int128_t bytes) { return static_cast<std::int64_t>(std::min<__int128_t>(bytes, INT64_MAX)); }

}  // namespace

void Allocation::add(const Allocation& more, std::int64_t steps) {
  fixed = capped(__int128_t{fixed} + more.fixed);
  per_lane = capped(__int128_t{per_lane} + more.per_lane);
  per_step = capped(per_step + __int128_t{more.per_step} * steps);
}

std::int64_t PlannedStage::allocation_for_lanes(Place where, int lanes) const {
  const Allocation& allocation = where == Place::gpu ? gpu_allocation : host_allocation;
  const __int128_t per_block = capped(__int128_t{allocation.per_step} * (steps().accumulates ? max_frames : max_steps));
  return capped(__int128_t{allocation.per_lane} * lanes + per_block * (traits.stateless ? lanes : 1));
}

std::int64_t PlannedStage::steps_in(std::int64_t units) const {
  const std::int64_t consume = steps().consume;
  // A part-done step may end in the block, and a kept tail may follow it.
  const std::int64_t whole = steps().accumulates ? (units + consume - 1) / consume + 1 : units;
  return whole + (traits.variable && !inputs.empty() ? 1 : 0);
}

}  // namespace millrace
