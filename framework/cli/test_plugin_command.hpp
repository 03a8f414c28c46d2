// `pipeline test-plugin`. The checks themselves are in contract/.
#pragma once

#include "cli/options.hpp"
#include "registry/log.hpp"

namespace millrace {

/// Holds a stage type to the plugin contract, printing a line for each check. Returns the exit status.
int test_plugin(const Options& options, const Log& log);

}  // namespace millrace
