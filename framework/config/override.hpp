// Values that replace those of a config: --set on the command line, or `set` in an embedding program.
#pragma once

#include <string>

#include "config/node.hpp"

namespace millrace {

/// One OWNER.param=VALUE.
struct Override {
  std::string owner;  ///< A stage's name, "engine" or "vars".
  Node value;         ///< Its `key` is the parameter's name.
};

// These throw ConfigError.

/// Parses OWNER.param=VALUE.
Override parse_override(const std::string& setting);
/// `key` is OWNER.param, and `origin` is where messages say that it came from.
Override parse_override(const std::string& key, const std::string& value, const std::string& origin);
/// Parses param=VALUE, the --set of a command that has only one stage.
Node parse_param(const std::string& setting);

}  // namespace millrace
