#pragma once

#include "plan/plan.hpp"
#include "registry/registry.hpp"

namespace millrace {

/// Throws a ConfigError with every problem found, the config's own included.
Plan make_plan(const Config& config, const Registry& registry, const Target& target, const Log& log);

}  // namespace millrace
