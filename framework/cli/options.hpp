// Parses the command line.
#pragma once

#include <optional>
#include <string>

#include "config/strings.hpp"

namespace millrace {

struct Options {
  std::string command;    ///< Empty for --help and --version.
  std::string help_text;  ///< What those two print.
  std::string argument;   ///< The config, stage type, folder or socket.
  Strings files;          ///< The arguments of info.
  Strings settings;       ///< Each --set, or the arguments of set and get after the socket.
  Strings plugin_dirs;
  std::string log_level = "info";
  bool quiet = false;
  std::string report;
  std::string trace;
  std::optional<std::string> metrics;
  Strings metrics_hosts;
  std::string control;
  std::optional<std::string> at;
  double interval_s = 10;
  int device = 0;  ///< For probe, as is the next.
  std::optional<std::string> folder;
  std::optional<double> duration_s;
  std::string graph;
  bool schema = false;
  bool json = false;
  Strings inputs;  ///< For test-plugin, as are the next three.
  Strings sample_rates;
  Strings axes;
  std::optional<double> tolerance;

  /// Whether the command goes to a run's --control.
  bool is_for_control() const { return command == "set" || command == "get" || command == "stop"; }
};

/// Throws ConfigError on bad usage.
Options parse_options(Strings arguments);

}  // namespace millrace
