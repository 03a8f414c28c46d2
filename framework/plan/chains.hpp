#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// Groups a plan's stages into chains, and gives each its executor and quantum.
void form_chains(Plan& plan);

}  // namespace millrace
