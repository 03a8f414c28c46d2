// Reads a config file from the disk or a pipe.
#pragma once

#include <string>

#include "config/problem.hpp"

namespace millrace {

/// Returns the file's content, for parse_config. Throws ConfigError if it cannot be read, or is over 16 MiB.
std::string read_config_file(const std::string& file, const std::shared_ptr<const Location>& included_at = {});

}  // namespace millrace
