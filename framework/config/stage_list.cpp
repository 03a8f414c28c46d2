#include "config/stage_list.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/included_file.hpp"
#include "config/sections.hpp"
#include "config/unique_names.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_includes = 4096;

/// With a `type` it is a stage, which may have a parameter of that name.
bool is_include(const Node& item) { return item.find("include") != nullptr && item.find("type") == nullptr; }

/// The file's name without its ending, and without what --set could not name.
std::string name_for_include(const std::string& file) {
  std::string name = std::filesystem::path(file).stem();
  std::ranges::replace_if(name, [](char c) { return c == '.' || c == '='; }, '_');
  return name == "engine" || name == "vars" ? name + "_2" : name;
}

/// For a key such as constants.gain, the parameter before the dot if that is a map; or null.
Node* map_named_in(const std::string& key, Node& params) {
  const auto found = std::ranges::find_if(params.items, [&](const Node& param) {
    return param.kind == Node::Kind::map && key.starts_with(param.key + ".");
  });
  return found != params.items.end() ? &*found : nullptr;
}

/// The file whose list is being read.
struct ListedFile {
  Variables& variables;
  std::string prefix{};  ///< Of its entries' names.
  int include = -1;
  std::optional<Place> place{};  ///< For the entries that have none.
};

class StageListReader {
 public:
  StageListReader(const ConfigSource& source, Variables& variables, Config& config)
      : source_(source), top_variables_(variables), config_(config), problems_(config.problems), files_{source.file} {}

  void read(const Node& list, const Node& declared) {
    read_list(list, {top_variables_});
    refuse_unknown_variables(with_overrides({}, "vars"), declared, top_variables_, "the config");
    for (const Override& setting : source_.overrides) {
      if (std::ranges::count(owners_, setting.owner) == 0)
        problems_.add(setting.value.where,
                      text("no stage is named '", setting.owner, "'", suggest(setting.owner, owners_)));
    }
  }

 private:
  void read_list(const Node& list, const ListedFile& file) {
    std::vector<StageEntry> entries = name_entries(list, file);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      StageEntry& entry = entries[i];
      const bool includes = is_include(list.items[i]);
      const std::string prefix = text(includes ? "include '" : "stage '", entry.name, "': ");
      apply_overrides(entry, includes);
      const std::size_t before = problems_.count();
      // An include's variables are expanded as they are given to its file.
      Node vars = includes ? entry.params.take("vars") : Node{};
      for (Node& item : entry.params.items) entry.is_valid &= variables_for(item, file).expand(item);
      read_rank(entry, prefix);
      read_wiring(entry, file, prefix);
      entry.is_valid &= problems_.count() == before && (includes || !entry.type.empty());
      if (includes) {
        read_include(std::move(entry), std::move(vars), file);
      } else {
        config_.stages.push_back(std::move(entry));
      }
    }
  }

  /// A value from --set has the variables of the config itself, also where it is for an included stage.
  Variables& variables_for(const Node& value, const ListedFile& file) {
    return value.where.included_at ? file.variables : top_variables_;
  }

  std::string read_word(Node node, Variables& variables) {
    if (!variables.expand(node) || node.kind == Node::Kind::null) return "";
    if (node.text.empty()) problems_.add(node.where, text("'", node.key, "' must be a word"));
    return node.text;
  }

  /// Makes an entry for each item, with its type and name. Given names come first, so that a default never takes one.
  std::vector<StageEntry> name_entries(const Node& list, const ListedFile& file) {
    std::vector<StageEntry> entries;
    UniqueNames names;
    for (const Node& item : list.items) {
      StageEntry& entry = entries.emplace_back();
      entry.params = item;
      entry.include = file.include;
      const Node* type = item.find("type");
      if (!is_include(item) && (type == nullptr || type->kind == Node::Kind::null)) {
        problems_.add(item.where,
                      text("a stage needs a 'type', as in {type: ", item.text.empty() ? "NAME" : item.text, "}"));
        entry.params.items.clear();
      }
      entry.type = lower_case(read_word(entry.params.take("type"), file.variables));
      entry.name = read_word(entry.params.take("name"), file.variables);
      if (entry.name == "engine" || entry.name == "vars" || entry.name.find_first_of(".=") != std::string::npos)
        problems_.add(item.where,
                      text("'", entry.name, "' cannot name a stage: --set needs engine, vars, '.' and '='"));
      if (!entry.name.empty()) names.add(entry.name);
    }
    for (StageEntry& entry : entries) {
      if (entry.name.empty()) entry.name = names.make(default_name(entry, file));
      entry.name.insert(0, file.prefix);
      owners_.push_back(entry.name);
      if (!full_names_.add(entry.name))
        problems_.add(entry.params.where, text("two stages are named '", entry.name, "'"));
    }
    return entries;
  }

  std::string default_name(StageEntry& entry, const ListedFile& file) {
    const auto included = std::ranges::find(entry.params.items, "include", &Node::key);
    if (!entry.type.empty() || included == entry.params.items.end()) return entry.type;
    if (!file.variables.expand(*included)) problems_.raise();
    return name_for_include(included->text);
  }

  void apply_overrides(StageEntry& entry, bool includes) {
    for (const auto& [owner, value] : source_.overrides) {
      if (owner != entry.name) continue;
      if (value.key == "type" && !includes) {
        entry.type = lower_case(value.text);
      } else if (Node* const map = includes ? nullptr : map_named_in(value.key, entry.params)) {
        Node item = value;
        item.key.erase(0, map->key.size() + 1);
        entry.is_valid &= top_variables_.expand(item);
        item.is_expanded = true;
        if (item.kind != Node::Kind::null || map->take(item.key).key.empty()) map->set(std::move(item));
      } else if (value.kind != Node::Kind::null || entry.params.take(value.key).key.empty()) {
        entry.params.set(value);
      }
    }
  }

  /// Gives the entry the rank that is written on it, or else that of the entry above.
  void read_rank(StageEntry& entry, const std::string& prefix) {
    static const std::vector<Parameter> declared{{"rank", MR_PARAM_INTEGER, "", "", "", {}, 0, 1e6}};
    const Node given{Node::Kind::map, "", "", {entry.params.take("rank")}, entry.params.where};
    if (given.items[0].kind != Node::Kind::null && entry.is_valid) {
      const Arguments checked(declared, given, entry.type, prefix, problems_);
      if (const mr_value* value = checked.find("rank")) rank_ = static_cast<int>(value->integer);
      config_.has_ranks = true;
      const Location& where = given.items[0].where;
      const int ranks = source_.rank_info.ranks;
      if (config_.engine.splits_time)
        problems_.add(where, prefix + "with distribute: time, every rank runs every stage, so none has a rank");
      if (rank_ >= ranks && ranks > 1)
        problems_.add(where, text(prefix, "there is no rank ", rank_, ": the job has ", ranks, ", numbered from 0"));
    }
    entry.rank = rank_;
  }

  /// Takes `from`, `place` and `overflow` out of the entry's parameters.
  void read_wiring(StageEntry& entry, const ListedFile& file, const std::string& prefix) {
    const Node from = entry.params.take("from");
    entry.from_where = from.kind == Node::Kind::null ? entry.params.where : from.where;
    if (from.kind != Node::Kind::null) entry.from = read_names(from, problems_);
    entry.place = file.place;
    if (const Node place = entry.params.take("place"); place.kind != Node::Kind::null) {
      const std::string word = lower_case(place.text);
      if (word == "cpu" || word == "gpu") {
        entry.place = word == "cpu" ? Place::cpu : Place::gpu;
      } else if (word != "auto") {
        problems_.add(place.where, text(prefix, "place must be cpu or gpu, not '", place.text, "'"));
      }
    }
    if (const Node overflow = entry.params.take("overflow"); overflow.kind != Node::Kind::null) {
      entry.lossy = lower_case(overflow.text) == "drop";
      if (!entry.lossy && lower_case(overflow.text) != "wait")
        problems_.add(overflow.where, text(prefix, "overflow must be wait or drop, not '", overflow.text, "'"));
    }
  }

  void read_include(StageEntry entry, Node vars, const ListedFile& outer) {
    IncludedFile included = open_include(entry);
    const std::array sections{&included.vars, &included.plugin_dirs, &included.stages, &included.schedule};
    for (const Node* section : sections) top_variables_.count_copy(*section, entry.params.where);
    Variables variables(included.vars, std::filesystem::absolute(included.path).parent_path(), outer.variables);
    const Node given = with_overrides(read_given_variables(std::move(vars), outer), entry.name + "/vars");
    for (const Node& value : given.items) variables.give(value, variables_for(value, outer));
    for (const Node* section : sections) variables.note_uses(*section);
    read_plugin_dirs(included.plugin_dirs, variables, config_.plugin_dirs, problems_);

    const int index = static_cast<int>(config_.includes.size());
    const int first = static_cast<int>(config_.stages.size());
    const ListedFile file{variables, entry.name + "/", index, entry.place};
    const bool lossy = entry.lossy;
    config_.includes.push_back({std::move(entry), included.path, first});
    files_.push_back(included.path);
    read_list(included.stages, file);
    files_.pop_back();
    for (ChangeRequest& request : read_schedule(included.schedule, variables, problems_)) {
      for (Override& setting : request.settings) setting.owner.insert(0, file.prefix);
      config_.schedule.push_back(std::move(request));
    }
    config_.includes[index].end = static_cast<int>(config_.stages.size());
    config_.stages[first].lossy |= lossy;
    refuse_unknown_variables(given, included.vars, variables, included.path);
    for (const Node& item : included.vars.items)
      included_variables_.emplace(item.key, file.prefix + "vars." + item.key);
  }

  /// Without the file, whatever names its stages would be reported as well, so a problem with it ends the reading.
  IncludedFile open_include(StageEntry& entry) {
    const Node file = entry.params.take("include");
    for (const Node& item : entry.params.items) {
      const std::string nearest = suggest(item.key, {"include", "name", "from", "vars", "place", "rank", "overflow"});
      const std::string variable = item.key.substr(item.key.starts_with("vars.") ? 5 : 0);
      problems_.add(
          item.where,
          text("include '", entry.name, "': unknown key '", item.key, "'",
               nearest.ends_with('?')
                   ? nearest
                   : text("; give a variable as vars: {", variable, ": VALUE}, or with --set ", entry.name, "/vars.",
                          variable, "=VALUE. A parameter of one of its stages is ", entry.name, "/STAGE.", variable)));
    }
    const Location& where = file.where.line > 0 || file.key.empty() ? entry.params.where : file.where;
    if (file.text.empty()) problems_.add(where, "'include' must name one file");
    if (config_.includes.size() == max_includes) problems_.add(where, text("more than ", max_includes, " includes"));
    if (file.text.empty() || !entry.is_valid || config_.includes.size() == max_includes) problems_.raise();
    return read_included_file(file.text, where, files_, problems_);
  }

  /// An include's `vars` is a map, or a variable that holds one.
  Node read_given_variables(Node vars, const ListedFile& outer) {
    if (vars.kind == Node::Kind::scalar && !variables_for(vars, outer).expand(vars)) problems_.raise();
    Node entry{Node::Kind::map, "", "", {std::move(vars)}, {}};
    return take_map(entry, "vars", problems_);
  }

  Node with_overrides(Node vars, const std::string& owner) {
    owners_.push_back(owner);
    for (const Override& setting : source_.overrides) {
      if (setting.owner == owner) vars.set(setting.value);
    }
    return vars;
  }

  /// To be called once the file's stages are read, since a file that it includes may be the one to use a variable.
  void refuse_unknown_variables(const Node& given, const Node& declared, const Variables& variables,
                                const std::string& file) {
    Strings names;
    for (const Node& item : declared.items) names.push_back(item.key);
    for (const Node& value : given.items) {
      if (declared.find(value.key) != nullptr || variables.is_used(value.key)) continue;
      const auto included = included_variables_.find(value.key.substr(value.key.rfind('/') + 1));
      const bool is_included = &variables == &top_variables_ && included != included_variables_.end();
      problems_.add(value.where,
                    text(file, " has no variable '", value.key, "'",
                         is_included ? text("; did you mean '", included->second, "'?") : suggest(value.key, names)));
    }
  }

  const ConfigSource& source_;
  Variables& top_variables_;
  Config& config_;
  Problems& problems_;
  Strings files_;                                          ///< Those being read, outermost first.
  Strings owners_{"engine"};                               ///< What --set can name.
  std::map<std::string, std::string> included_variables_;  ///< How --set names each that an included file declares.
  UniqueNames full_names_;
  int rank_ = 0;
};

}  // namespace

void read_stage_list(const Node& list, const Node& declared, const ConfigSource& source, Variables& variables,
                     Config& config) {
  StageListReader(source, variables, config).read(list, declared);
}

}  // namespace millrace
