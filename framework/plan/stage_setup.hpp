// Checks what a stage's configure has put in its mr_setup, and copies that into the plan.
#pragma once

#include "plan/planned_stage.hpp"

namespace millrace {

/// The most frames that a stream, or any size that a stage declares, may have.
constexpr std::int64_t max_stream_frames = std::int64_t{1} << 62;

/// Sets the steps of each input, the traits, the scratch and the room. Throws if they contradict each other.
void read_setup(const mr_setup& setup, PlannedStage& stage);

}  // namespace millrace
