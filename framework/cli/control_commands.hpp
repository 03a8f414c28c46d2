// `pipeline set`, `get` and `stop`: the clients of a run's --control.
#pragma once

#include <string>

#include "cli/options.hpp"

namespace millrace {

/// Returns what to print. Throws ConfigError if the run refuses the command.
std::string send_command(const Options& options);

}  // namespace millrace
