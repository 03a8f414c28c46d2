// `pipeline new-plugin`. The files that it writes are in template/.
#pragma once

#include <string>

namespace millrace {

/// Writes a plugin project into a folder that is new or empty. Returns what to tell the user.
std::string write_plugin_project(const std::string& folder);

}  // namespace millrace
