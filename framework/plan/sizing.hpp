// Chooses the size of each chain's blocks, how many lanes it has, whether it runs as graphs, and the size of each ring.
#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// The plan must have its chains. It may be sized again, for another engine.block.
void size_plan(Plan& plan);

/// The most of engine.streams that a chain on the GPU may use.
int most_streams(const Plan& plan, const Chain& chain);

/// Why a GPU chain cannot run as graphs; empty if it can.
std::string obstacle_to_replay(const Plan& plan, const Chain& chain);

}  // namespace millrace
