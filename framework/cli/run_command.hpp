#pragma once

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "runtime/run.hpp"

namespace millrace {

/// Runs a plan under the user's signals and --duration, and reports on it. Returns the exit status.
int run_command(Plan plan, const Options& options, Console& console, Clock::time_point launched);

}  // namespace millrace
