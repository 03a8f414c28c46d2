#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// Replaces each auto of the engine with its value for the target.
Engine settle_engine(Engine engine, const Target& target);

/// Sizes the blocks, lanes and rings of a plan that has its chains.
void size_plan(Plan& plan);

MemoryUse memory_use(const Plan& plan);

}  // namespace millrace
