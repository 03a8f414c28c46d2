#pragma once

#include <optional>
#include <string>

#include "config/words.hpp"

namespace millrace {

struct Options {
  std::string command;  ///< run, check, stages or info; empty if `text` is all that was asked for.
  std::string text;     ///< Help or the version.
  std::string subject;  ///< The config, or the stage type.
  Words files;          ///< Of info.
  Words settings;
  Words plugin_dirs;
  std::string log_level = "info";
  bool quiet = false;
  std::string report;
  std::optional<double> duration_s;
  std::string graph;
  bool schema = false;
  bool json = false;
};

/// Throws ConfigError on bad usage.
Options parse_options(Words arguments);

}  // namespace millrace
