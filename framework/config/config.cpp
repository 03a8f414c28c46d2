#include "config/config.hpp"

#include <algorithm>
#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/unique_names.hpp"
#include "config/yaml_parser.hpp"

namespace millrace {
namespace {

/// Whether `part` is in the text of the node or of any below it.
bool mentions(const Node& node, const std::string& part) {
  return node.text.find(part) != std::string::npos ||
         std::ranges::any_of(node.items, [&](const Node& item) { return mentions(item, part); });
}

Node take_map(Node& root, const std::string& key, Problems& problems) {
  Node section = root.take(key);
  if (section.kind == Node::Kind::null || section.kind == Node::Kind::map) return section;
  problems.add(section.where, text("'", key, "' must be a map, such as {name: value}"));
  return {};
}

/// Reads one name, or a list of them.
Strings read_names(const Node& node, Problems& problems) {
  Strings names;
  if (node.kind == Node::Kind::null) return names;
  for (const Node& item : node.kind == Node::Kind::list ? node.items : std::vector{node}) {
    if (item.kind == Node::Kind::scalar) {
      names.push_back(item.text);
    } else {
      problems.add(node.where, text("'", node.key, "' must be a name or a list of names"));
    }
  }
  return names;
}

std::string read_word(Node node, Variables& variables, Problems& problems) {
  if (!variables.expand(node) || node.kind == Node::Kind::null) return "";
  if (node.text.empty()) problems.add(node.where, text("'", node.key, "' must be a word"));
  return node.text;
}

/// Makes an entry for each stage, with its type and name. Given names come first, so that a default never takes one.
std::vector<StageEntry> name_stages(const Node& list, Variables& variables, Problems& problems) {
  std::vector<StageEntry> stages;
  UniqueNames names;
  for (const Node& item : list.items) {
    StageEntry& stage = stages.emplace_back();
    stage.params = item;
    const Node* type = item.find("type");
    if (type == nullptr || type->kind == Node::Kind::null) {
      problems.add(item.where,
                   text("a stage needs a 'type', as in {type: ", item.text.empty() ? "NAME" : item.text, "}"));
      stage.params.items.clear();
    }
    stage.type = lower_case(read_word(stage.params.take("type"), variables, problems));
    stage.name = read_word(stage.params.take("name"), variables, problems);
    if (stage.name.empty()) continue;
    if (stage.name == "engine" || stage.name == "vars" || stage.name.find_first_of(".=") != std::string::npos) {
      problems.add(item.where, text("'", stage.name, "' cannot name a stage: --set needs engine, vars, '.' and '='"));
    } else if (!names.add(stage.name)) {
      problems.add(item.where, text("two stages are named '", stage.name, "'"));
    }
  }
  for (StageEntry& stage : stages) {
    if (stage.name.empty()) stage.name = names.make(stage.type);
  }
  return stages;
}

/// Expands a stage's variables, and takes `from`, `place` and `overflow` out of its parameters.
void read_wiring(StageEntry& stage, Variables& variables, Problems& problems) {
  const std::size_t before = problems.count();
  const bool expanded = variables.expand(stage.params);
  const Node from = stage.params.take("from");
  stage.from_where = from.kind == Node::Kind::null ? stage.params.where : from.where;
  if (from.kind != Node::Kind::null) stage.from = read_names(from, problems);
  if (const Node place = stage.params.take("place"); place.kind != Node::Kind::null) {
    const std::string word = lower_case(place.text);
    if (word == "cpu" || word == "gpu") {
      stage.place = word == "cpu" ? Place::cpu : Place::gpu;
    } else if (word != "auto") {
      problems.add(place.where, text("stage '", stage.name, "': place must be cpu or gpu, not '", place.text, "'"));
    }
  }
  if (const Node overflow = stage.params.take("overflow"); overflow.kind != Node::Kind::null) {
    stage.lossy = lower_case(overflow.text) == "drop";
    if (!stage.lossy && lower_case(overflow.text) != "wait")
      problems.add(overflow.where,
                   text("stage '", stage.name, "': overflow must be wait or drop, not '", overflow.text, "'"));
  }
  stage.is_valid = expanded && !stage.type.empty() && problems.count() == before;
}

/// Gives each stage the rank that is written on it, or else that of the stage above.
void read_ranks(Config& config, Variables& variables, const RankInfo& rank_info) {
  static const std::vector<Parameter> declared{{"rank", MR_PARAM_INTEGER, "", "", "", {}, 0, 1e6}};
  int rank = 0;
  for (StageEntry& stage : config.stages) {
    Node given{Node::Kind::map, "", "", {stage.params.take("rank")}, stage.params.where};
    if (given.items[0].kind != Node::Kind::null && variables.expand(given)) {
      const std::string prefix = text("stage '", stage.name, "': ");
      const Arguments checked(declared, given, stage.type, prefix, config.problems);
      if (const mr_value* value = checked.find("rank")) rank = static_cast<int>(value->integer);
      config.has_ranks = true;
      const Location& where = given.items[0].where;
      if (config.engine.splits_time)
        config.problems.add(where, prefix + "with distribute: time, every rank runs every stage, so none has a rank");
      if (rank >= rank_info.ranks && rank_info.ranks > 1)
        config.problems.add(
            where, text(prefix, "there is no rank ", rank, ": the job has ", rank_info.ranks, ", numbered from 0"));
    }
    stage.rank = rank;
  }
}

void apply_to_stage(const Override& setting, Config& config) {
  Strings names{"engine", "vars"};
  for (StageEntry& stage : config.stages) {
    names.push_back(stage.name);
    if (stage.name != setting.owner) continue;
    if (setting.value.key == "type") {
      stage.type = lower_case(setting.value.text);
    } else if (setting.value.kind != Node::Kind::null || stage.params.take(setting.value.key).key.empty()) {
      stage.params.set(setting.value);
    }
    return;
  }
  config.problems.add(setting.value.where,
                      text("no stage is named '", setting.owner, "'", suggest(setting.owner, names)));
}

}  // namespace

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
  Node root = file.empty() ? parse_yaml(yaml, "config", true) : parse_yaml_file(yaml, file);
  if (root.kind == Node::Kind::null && !added_stages.empty()) root.kind = Node::Kind::map;
  if (root.kind != Node::Kind::map) throw ConfigError(root.where, "a config is a YAML map with a 'stages:' list in it");

  Node vars = take_map(root, "vars", problems);
  Node engine = take_map(root, "engine", problems);
  Node plugin_dirs = root.take("plugin_dirs");
  Node schedule = root.take("schedule");
  Node stages = root.take("stages");
  if (stages.kind == Node::Kind::null) stages.kind = Node::Kind::list;
  stages.items.insert(stages.items.end(), added_stages.begin(), added_stages.end());
  for (const Node& item : root.items) {
    problems.add(item.where, text("unknown key '", item.key, "'",
                                  suggest(item.key, {"vars", "engine", "plugin_dirs", "stages", "schedule"})));
  }
  if (stages.kind != Node::Kind::list || stages.items.empty()) {
    problems.add(stages.key.empty() ? root.where : stages.where,
                 "'stages' must be a list of stages, each line starting with '- '");
    problems.raise();
  }

  Strings declared;
  const auto is_used = [&](const std::string& name) {
    const std::string use = "${" + name + "}";
    return mentions(vars, use) || mentions(engine, use) || mentions(plugin_dirs, use) || mentions(stages, use) ||
           mentions(schedule, use) ||
           std::ranges::any_of(source.overrides, [&](const Override& each) { return mentions(each.value, use); });
  };
  for (const Node& item : vars.items) declared.push_back(item.key);
  for (const auto& [owner, value] : settings) {
    if (owner == "engine") engine.set(value);
    if (owner != "vars") continue;
    if (vars.find(value.key) == nullptr && !is_used(value.key)) {
      problems.add(value.where, text("the config has no variable '", value.key, "'", suggest(value.key, declared)));
    }
    vars.set(value);
  }

  const auto folder = file.empty() ? std::filesystem::current_path() : std::filesystem::absolute(file).parent_path();
  config.vars = vars;
  config.folder = folder;
  Variables variables(vars, config.folder, problems, rank_info);
  if (variables.expand(engine)) config.engine = read_engine(engine, problems);
  if (variables.expand(plugin_dirs)) config.plugin_dirs = read_names(plugin_dirs, problems);
  for (std::string& dir : config.plugin_dirs) {
    dir = expand_home(dir);
    std::error_code ignored;
    if (!std::filesystem::is_directory(dir, ignored))
      problems.add(plugin_dirs.where, text("no plugin folder '", dir, "'"));
  }

  config.stages = name_stages(stages, variables, problems);
  for (const Override& setting : settings) {
    if (setting.owner != "engine" && setting.owner != "vars") apply_to_stage(setting, config);
  }
  read_ranks(config, variables, rank_info);
  for (StageEntry& stage : config.stages) read_wiring(stage, variables, problems);
  config.schedule = read_schedule(std::move(schedule), variables, problems);
  config.uses_rank = variables.has_used_rank();
  return config;
}

}  // namespace millrace
