#pragma once

#include "cli/options.hpp"
#include "plan/planner.hpp"

namespace millrace {

/// Of the config that the options of `run` or `check` name.
Plan plan_config(const Options& options, const Log& log, const Peers& peers = {});

}  // namespace millrace
