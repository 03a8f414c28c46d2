// From the command line to a plan, for `run` and `check`.
#pragma once

#include "cli/options.hpp"
#include "plan/planner.hpp"

namespace millrace {

/// Reads the config that the options name, chooses the back end, loads the plugins and plans. Throws ConfigError.
/// `parsed`, unless null, gets the config.
PlannedPipeline plan_config(const Options& options, const Log& log, const Peers& peers = {}, Config* parsed = nullptr);

}  // namespace millrace
