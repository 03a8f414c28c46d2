// Groups stages into chains, and so decides where the rings are.
#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// Whether the edge into a stage can do without a ring, sizes aside.
bool follows_directly(const Plan& plan, const PlannedStage& stage);

/// Groups a plan's stages into chains, and gives each its executor and quantum.
void form_chains(Plan& plan);

}  // namespace millrace
