#include "config/config.hpp"

#include <algorithm>
#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/sections.hpp"
#include "config/stage_list.hpp"
#include "config/yaml_parser.hpp"

namespace millrace {

Config parse_config(const std::string& yaml, const std::string& file, const Strings& settings,
                    const RankInfo& rank_info) {
  ConfigSource source{yaml, file, {}, {}, rank_info};
  for (const std::string& setting : settings) source.overrides.push_back(parse_override(setting));
  return parse_config(source);
}

Config parse_config(const ConfigSource& source) {
  const auto& [yaml, file, added_stages, settings, rank_info] = source;
  Config config;
  config.file = file;
  Problems& problems = config.problems;
  Node root = file.empty() ? parse_yaml(yaml, "config", true) : parse_yaml_file(yaml, {file});
  if (root.kind == Node::Kind::null && !added_stages.empty()) root.kind = Node::Kind::map;
  if (root.kind != Node::Kind::map) throw ConfigError(root.where, "a config is a YAML map with a 'stages:' list in it");

  Node vars = take_map(root, "vars", problems);
  Node engine = take_map(root, "engine", problems);
  Node plugin_dirs = root.take("plugin_dirs");
  Node schedule = root.take("schedule");
  Node stages = root.take("stages");
  if (stages.kind == Node::Kind::null) stages.kind = Node::Kind::list;
  stages.items.insert(stages.items.end(), added_stages.begin(), added_stages.end());
  refuse_other_keys(root, {"vars", "engine", "plugin_dirs", "stages", "schedule"}, problems);
  require_stages(stages, root, problems);

  Node declared = vars;
  for (const auto& [owner, value] : settings) {
    if (owner == "engine") engine.set(value);
    if (owner == "vars") vars.set(value);
  }

  const auto folder = file.empty() ? std::filesystem::current_path() : std::filesystem::absolute(file).parent_path();
  config.vars = vars;
  config.folder = folder;
  Variables variables(vars, config.folder, problems, rank_info);
  for (const Node* section : {&declared, &engine, &plugin_dirs, &stages, &schedule}) variables.note_uses(*section);
  for (const Override& setting : settings) variables.note_uses(setting.value);
  if (variables.expand(engine)) config.engine = read_engine(engine, problems);
  read_plugin_dirs(plugin_dirs, variables, config.plugin_dirs, problems);
  read_stage_list(stages, declared, source, variables, config);
  // These come after those of the included files, and so hold where both name one time.
  std::ranges::move(read_schedule(std::move(schedule), variables, problems), std::back_inserter(config.schedule));
  config.uses_rank = variables.has_used_rank();
  return config;
}

}  // namespace millrace
