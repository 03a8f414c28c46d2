// `pipeline stages`.
#pragma once

#include <string>

#include "cli/options.hpp"
#include "registry/log.hpp"

namespace millrace {

/// Returns the list of stage types, the help of one type, or the schema of configs.
std::string describe_stages(const Options& options, const Log& log);

}  // namespace millrace
