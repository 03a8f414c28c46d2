// Parses YAML into Nodes, within limits on its depth and size.
#pragma once

#include <string>

#include "config/node.hpp"

namespace millrace {

// These throw ConfigError.

/// Parses YAML from an option or a program. Its values may hold any bytes but NUL, as a file's name may.
/// Each node's location is `origin`, with a line and column if `has_lines`.
Node parse_yaml(const std::string& yaml, const std::string& origin, bool has_lines);

/// Parses the content of a file, which must be text: UTF-8, or UTF-16 with a byte-order mark.
Node parse_yaml_file(const std::string& bytes, const Location& file);

}  // namespace millrace
