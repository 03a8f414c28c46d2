#include "config/config.hpp"

#include <algorithm>
#include <filesystem>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

Node parse_value(const std::string& written, const std::string& origin) {
  // YAML would read a lone dash as a list, stumble over an IPv6 address in brackets, and cut a name at " #".
  const bool bare = written.find_first_of("[{'\"") != 0;
  const bool literal = written == "-" || (bare && written.find('#') != std::string::npos) ||
                       (written.starts_with('[') && written.find("]:") < written.find('"'));
  return literal ? Node{Node::Kind::scalar, "", written, {}, {origin}} : parse_yaml(written, origin, false);
}

bool mentions(const Node& node, const std::string& words) {
  return node.text.find(words) != std::string::npos ||
         std::ranges::any_of(node.items, [&](const Node& item) { return mentions(item, words); });
}

Node take_map(Node& root, const std::string& key, Problems& problems) {
  Node section = root.take(key);
  if (section.kind == Node::Kind::null || section.kind == Node::Kind::map) return section;
  problems.add(section.where, text("'", key, "' must be a map, such as {name: value}"));
  return {};
}

/// One name, or a list of them.
Words read_names(const Node& node, Problems& problems) {
  Words names;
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

/// Written names are settled first, so that a default never takes one.
std::vector<StageEntry> name_stages(const Node& list, Variables& variables, Problems& problems) {
  std::vector<StageEntry> stages;
  Words taken;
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
    } else if (std::ranges::count(taken, stage.name) > 0) {
      problems.add(item.where, text("two stages are named '", stage.name, "'"));
    }
    taken.push_back(stage.name);
  }
  for (StageEntry& stage : stages) {
    if (stage.name.empty()) stage.name = taken.emplace_back(unique_name(stage.type, taken));
  }
  return stages;
}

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
  stage.sound = expanded && !stage.type.empty() && problems.count() == before;
}

void read_ranks(Config& config, Variables& variables, const Seat& seat) {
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
      if (rank >= seat.ranks && seat.ranks > 1)
        config.problems.add(where,
                            text(prefix, "there is no rank ", rank, ": the job has ", seat.ranks, ", numbered from 0"));
    }
    stage.rank = rank;
  }
}

void apply_to_stage(const Override& setting, Config& config) {
  Words names{"engine", "vars"};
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

std::string unique_name(const std::string& base, const Words& taken) {
  std::string name = base;
  for (int number = 2; std::ranges::count(taken, name) > 0; ++number) name = text(base, "_", number);
  return name;
}

Node parse_param(const std::string& setting) {
  const std::string origin = "--set " + setting;
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) throw ConfigError({origin}, "expected param=VALUE");
  Node value = parse_value(setting.substr(equals + 1), origin);
  value.key = setting.substr(0, equals);
  return value;
}

Override parse_override(const std::string& key, const std::string& value, const std::string& origin) {
  const std::size_t dot = key.find('.');
  if (dot == std::string::npos) throw ConfigError({origin}, "expected STAGE.param, engine.param or vars.name");
  Override setting{key.substr(0, dot), parse_value(value, origin)};
  setting.value.key = key.substr(dot + 1);
  return setting;
}

Config parse_config(const std::string& yaml, const std::string& file, const Words& settings, const Seat& seat) {
  Draft draft{yaml, file, {}, {}, seat};
  for (const std::string& setting : settings) {
    const std::string origin = "--set " + setting;
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos || setting.find('.') > equals)
      throw ConfigError({origin}, "expected STAGE.param=VALUE, engine.param=VALUE or vars.name=VALUE");
    draft.overrides.push_back(parse_override(setting.substr(0, equals), setting.substr(equals + 1), origin));
  }
  return parse_config(draft);
}

Config parse_config(const Draft& draft) {
  const auto& [yaml, file, more_stages, settings, seat] = draft;
  Config config;
  config.file = file;
  Problems& problems = config.problems;
  Node root = parse_yaml(yaml, file.empty() ? "config" : file, true);
  if (root.kind == Node::Kind::null && !more_stages.empty()) root.kind = Node::Kind::map;
  if (root.kind != Node::Kind::map) throw ConfigError(root.where, "a config is a YAML map with a 'stages:' list in it");

  Node vars = take_map(root, "vars", problems);
  Node engine = take_map(root, "engine", problems);
  Node plugin_dirs = root.take("plugin_dirs");
  Node stages = root.take("stages");
  if (stages.kind == Node::Kind::null) stages.kind = Node::Kind::list;
  stages.items.insert(stages.items.end(), more_stages.begin(), more_stages.end());
  for (const Node& item : root.items) {
    problems.add(item.where,
                 text("unknown key '", item.key, "'", suggest(item.key, {"vars", "engine", "plugin_dirs", "stages"})));
  }
  if (stages.kind != Node::Kind::list || stages.items.empty()) {
    problems.add(stages.key.empty() ? root.where : stages.where,
                 "'stages' must be a list of stages, each line starting with '- '");
    problems.raise();
  }

  Words declared;
  const auto is_used = [&](const std::string& name) {
    const std::string use = "${" + name + "}";
    return draft.yaml.find(use) != std::string::npos || mentions(stages, use) ||
           std::ranges::any_of(draft.overrides, [&](const Override& each) { return mentions(each.value, use); });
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
  Variables variables(vars, config.folder, problems, seat);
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
  read_ranks(config, variables, seat);
  for (StageEntry& stage : config.stages) read_wiring(stage, variables, problems);
  config.uses_rank = variables.has_used_rank();
  return config;
}

}  // namespace millrace
