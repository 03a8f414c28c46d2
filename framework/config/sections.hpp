// Reads the parts that a config and an included file have in common.
#pragma once

#include <string>

#include "config/variables.hpp"

namespace millrace {

/// Removes an item that must be a map or empty, and returns it.
Node take_map(Node& parent, const std::string& key, Problems& problems);

/// Reads one name, or a list of them.
Strings read_names(const Node& node, Problems& problems);

/// Adds the folders of a `plugin_dirs` to `folders`.
void read_plugin_dirs(Node& plugin_dirs, Variables& variables, Strings& folders, Problems& problems);

/// Raises all problems so far, unless `stages` is a list with something in it. `root` is the map that it came from.
void require_stages(const Node& stages, const Node& root, Problems& problems);

/// Adds a problem for each key that is left in a file's top map.
void refuse_other_keys(const Node& root, const Strings& known, Problems& problems);

}  // namespace millrace
