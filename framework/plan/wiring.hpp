// Resolves each stage's `from`, refuses cycles and unread outputs, and puts the stages in order.
#pragma once

#include <vector>

#include "config/config.hpp"
#include "registry/stage_instance.hpp"

namespace millrace {

/// An output of an entry of the config.
struct OutputRef {
  int entry = 0;
  int output = 0;
};

struct Wiring {
  std::vector<std::vector<OutputRef>> inputs;  ///< By entry of the config.
  /// Each entry after those it reads. Leaves out any that has a problem, or reads one that has.
  std::vector<int> order;
};

/// `declarations` has null for an entry whose type could not be had.
Wiring wire(const Config& config, const std::vector<const Declaration*>& declarations, Problems& problems);

}  // namespace millrace
