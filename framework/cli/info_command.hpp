#pragma once

#include <string>

#include "cli/options.hpp"
#include "registry/log.hpp"

namespace millrace {

/// What file_source would read from the files.
std::string describe_recording(const Options& options, const Log& log);

}  // namespace millrace
