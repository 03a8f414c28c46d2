#include "plan/planned_stage.hpp"

#include <algorithm>

namespace millrace {

void Allocation::add(const Allocation& more) {
  fixed += std::min(more.fixed, INT64_MAX - fixed);
  per_lane += std::min(more.per_lane, INT64_MAX - per_lane);
  per_step += std::min(more.per_step, INT64_MAX - per_step);
}

std::int64_t PlannedStage::lane_allocation(Place where) const {
  const Allocation& allocation = where == Place::gpu ? gpu_allocation : host_allocation;
  const __int128_t bytes =
      allocation.per_lane + __int128_t{allocation.per_step} * (steps().accumulates ? max_frames : max_steps);
  return static_cast<std::int64_t>(std::min<__int128_t>(bytes, INT64_MAX));
}

std::int64_t PlannedStage::steps_in(std::int64_t units) const {
  const std::int64_t consume = steps().consume;
  // A part-done step may end in the block, and a kept tail may follow it.
  const std::int64_t whole = steps().accumulates ? (units + consume - 1) / consume + 1 : units;
  return whole + (traits.variable && !inputs.empty() ? 1 : 0);
}

}  // namespace millrace
