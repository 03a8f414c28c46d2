// Where the parts of this build or install lie.
#pragma once

#include <string>

namespace millrace {

/// The folder of the stages and back ends that ship with this build.
std::string library_dir();

/// The folder of the configs that ship with it.
std::string shipped_configs_dir();

}  // namespace millrace
