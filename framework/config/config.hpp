// A config as the planner takes it: the engine's settings, and a list of named stages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/change_request.hpp"
#include "config/engine_settings.hpp"
#include "config/override.hpp"
#include "config/variables.hpp"

namespace millrace {

enum class Place : std::uint8_t { cpu, gpu };

inline const char* to_string(Place place) { return place == Place::cpu ? "cpu" : "gpu"; }

/// One entry of `stages:`, with its variables replaced.
struct StageEntry {
  std::string name;  ///< In an included file, with the include's name and a slash in front.
  std::string type;
  std::optional<Strings> from;  ///< If it is not set, the stage reads the one above.
  std::optional<Place> place;
  bool lossy = false;  ///< It has `overflow: drop`.
  int rank = 0;        ///< As written on it or on the nearest stage above.
  Node params;         ///< The keys that remain. Its `where` is the stage's line.
  Location from_where;
  bool is_valid = true;  ///< False if a problem with it has been reported.
  int include = -1;      ///< The include whose file it is written in, if any.
};

/// An entry of `stages:` that stands for those of another file.
struct Include {
  StageEntry entry;  ///< It has no type.
  std::string file;
  // Its range of Config::stages, with those of nested includes. It is never empty.
  int first = 0;
  int end = 0;
};

struct Config {
  std::string file;  ///< Empty if it did not come from a file.
  EngineSettings engine;
  Strings plugin_dirs;
  std::vector<StageEntry> stages;
  std::vector<Include> includes;
  bool has_ranks = false;  ///< Some stage has `rank`.
  bool uses_rank = false;  ///< Some value has ${rank}.
  std::vector<ChangeRequest> schedule;
  bool is_controlled = false;  ///< Changes at a stated time may also come during the run.
  Node vars;
  std::string folder;  ///< The value of ${config_dir}.

  /// The problems found so far. The planner adds its own, and reports them all.
  Problems problems;
};

/// Everything that a config is parsed from.
struct ConfigSource {
  std::string yaml;
  std::string file{};                ///< The file that `yaml` was read from, if any.
  std::vector<Node> added_stages{};  ///< They follow the stages of `yaml`, which may then be empty.
  std::vector<Override> overrides{};
  RankInfo rank_info{};
};

// These collect problems in Config::problems. They throw ConfigError only where they cannot read on.

Config parse_config(const ConfigSource& source);
/// `settings` are OWNER.param=VALUE, as for --set.
Config parse_config(const std::string& yaml, const std::string& file, const Strings& settings = {},
                    const RankInfo& rank_info = {});

}  // namespace millrace
