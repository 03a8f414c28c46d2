// `pipeline info`.
#pragma once

#include <string>

#include "cli/options.hpp"
#include "registry/log.hpp"

namespace millrace {

/// Describes the stream that file_source would read from the files, as a table or as JSON.
std::string describe_recording(const Options& options, const Log& log);

}  // namespace millrace
