#pragma once

#include <vector>

#include "config/config.hpp"
#include "registry/stage.hpp"

namespace millrace {

/// An output of an entry of the config.
struct Tap {
  int entry = 0;
  int output = 0;
};

/// Who reads whom among a config's entries.
struct Wiring {
  std::vector<std::vector<Tap>> inputs;
  /// Each entry after those it reads. Leaves out any that has a problem, or reads one that has.
  std::vector<int> order;
};

/// `declarations` has null for an entry whose type could not be had.
Wiring wire(const std::vector<StageEntry>& entries, const std::vector<const Declaration*>& declarations,
            Problems& problems);

}  // namespace millrace
