#pragma once

#include <optional>
#include <string>

#include "config/words.hpp"

namespace millrace {

struct Options {
  std::string command;  ///< Empty if `text` is all that was asked for.
  std::string text;     ///< Help or the version.
  std::string subject;  ///< The config, stage type or folder.
  Words files;          ///< Of info.
  Words settings;
  Words plugin_dirs;
  std::string log_level = "info";
  bool quiet = false;
  std::string report;
  std::string trace;
  std::optional<std::string> metrics;
  Words metrics_hosts;
  double interval_s = 10;
  int device = 0;  ///< Of probe.
  std::optional<double> duration_s;
  std::string graph;
  bool schema = false;
  bool json = false;
  Words inputs;  ///< Of test-plugin, as are the next two.
  std::optional<std::string> sample_rate;
  std::optional<double> tolerance;
};

/// Throws ConfigError on bad usage.
Options parse_options(Words arguments);

}  // namespace millrace
