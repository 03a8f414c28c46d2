#include "config/sections.hpp"

#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/parameters.hpp"

namespace millrace {

Node take_map(Node& parent, const std::string& key, Problems& problems) {
  Node section = parent.take(key);
  if (section.kind == Node::Kind::null || section.kind == Node::Kind::map) return section;
  problems.add(section.where, text("'", key, "' must be a map, such as {name: value}"));
  return {};
}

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

void read_plugin_dirs(Node& plugin_dirs, Variables& variables, Strings& folders, Problems& problems) {
  if (!variables.expand(plugin_dirs)) return;
  for (const std::string& written : read_names(plugin_dirs, problems)) {
    const std::string& folder = folders.emplace_back(expand_home(written));
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
      problems.add(plugin_dirs.where, text("no plugin folder '", folder, "'"));
  }
}

void require_stages(const Node& stages, const Node& root, Problems& problems) {
  if (stages.kind == Node::Kind::list && !stages.items.empty()) return;
  problems.add(stages.key.empty() ? root.where : stages.where,
               "'stages' must be a list of stages, each line starting with '- '");
  problems.raise();
}

void refuse_other_keys(const Node& root, const Strings& known, Problems& problems) {
  for (const Node& item : root.items) {
    problems.add(item.where,
                 text("unknown key '", item.key, "'",
                      item.key == "include" ? "; an include is an entry of 'stages', as in - {include: FILE}"
                                            : suggest(item.key, known)));
  }
}

}  // namespace millrace
