// Reads `stages:` into named entries, with each `include` replaced by the stages of its file.
#pragma once

#include "config/config.hpp"

namespace millrace {

/// Fills in the config's stages and includes, and applies the overrides that are theirs. `variables` are the config's.
/// A variable that is set from outside is refused, unless it is in `declared`, the config's own `vars`, or is used.
void read_stage_list(const Node& list, const Node& declared, const ConfigSource& source, Variables& variables,
                     Config& config);

}  // namespace millrace
