// Reads a config file from the disk or a pipe.
#pragma once

#include <string>

namespace millrace {

/// Returns the file's content, for parse_config. Throws ConfigError if it cannot be read, or is over 16 MiB.
std::string read_config_file(const std::string& file);

}  // namespace millrace
