#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/engine.hpp"
#include "config/variables.hpp"

namespace millrace {

enum class Place : std::uint8_t { cpu, gpu };

inline const char* to_string(Place place) { return place == Place::cpu ? "cpu" : "gpu"; }

/// One entry of `stages:`, with its variables replaced.
struct StageEntry {
  std::string name;
  std::string type;
  std::optional<Words> from;  ///< Nothing: the stage above.
  std::optional<Place> place;
  bool lossy = false;
  int rank = 0;  ///< As written on it or the nearest stage above.
  Node params;   ///< Its `where` is the stage's.
  Location from_where;
  bool sound = true;  ///< False if a problem with it has been reported.
};

struct Config {
  std::string file;  ///< Empty if it did not come from one.
  Engine engine;
  Words plugin_dirs;
  std::vector<StageEntry> stages;
  bool has_ranks = false;  ///< A stage has `rank`.
  bool uses_rank = false;  ///< A value has ${rank}.
  Node vars;
  std::string folder;  ///< What ${config_dir} stands for.

  /// What is wrong so far. Planning adds its own findings and reports them all.
  Problems problems;
};

/// One --set: `value.key` is the parameter.
struct Override {
  std::string owner;
  Node value;
};

/// All that a config is made from.
struct Draft {
  std::string yaml;
  std::string file{};
  std::vector<Node> more_stages{};  ///< They follow those of `yaml`, which may then be empty.
  std::vector<Override> overrides{};
  Seat seat{};
};

// These throw ConfigError only where nothing more can be read.

/// A --set of a command that has one stage: param=VALUE.
Node parse_param(const std::string& setting);
/// `key` is OWNER.param.
Override parse_override(const std::string& key, const std::string& value, const std::string& origin);
Config parse_config(const Draft& draft);
/// `settings` are KEY=VALUE as for --set.
Config parse_config(const std::string& yaml, const std::string& file, const Words& settings = {},
                    const Seat& seat = {});

/// `base`, or if that is taken, the first free one of base_2, base_3...
std::string unique_name(const std::string& base, const Words& taken);

}  // namespace millrace
