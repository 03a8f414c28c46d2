// Finds and reads the file that an `include` names.
#pragma once

#include <string>

#include "config/node.hpp"
#include "config/strings.hpp"

namespace millrace {

struct IncludedFile {
  std::string path;
  Node vars;
  Node plugin_dirs;
  Node schedule;
  Node stages;  ///< A list, with something in it.
};

/// Looks beside the including file, and then among the shipped configs. `including` has the files that lead here,
/// outermost first, with "" for a config that is no file. If the stages cannot be had, raises all problems so far.
IncludedFile read_included_file(const std::string& name, const Location& where, const Strings& including,
                                Problems& problems);

}  // namespace millrace
