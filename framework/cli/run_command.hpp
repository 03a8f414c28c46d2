// `pipeline run`.
#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "runtime/clock.hpp"

namespace millrace {

/// Plans and runs the config, alone or as a rank of a job, and returns the exit status.
int run_command(const Options& options, Console& console, Clock::time_point launched);

}  // namespace millrace
