// Decides which stages run on the GPU and which on the CPU.
#pragma once

#include <optional>
#include <vector>

#include "plan/wiring.hpp"

namespace millrace {

/// What placement needs to know of an entry.
struct PlacementFacts {
  bool cpu = false;  ///< It has CPU code.
  bool gpu = false;
  std::optional<Place> copies_to;  ///< If it is an h2d or a d2h.
  std::optional<Place> asked;      ///< Its `place`.
};

/// By entry. If the config has an h2d or a d2h, the stages between them run on the GPU; else all that can. A stage's
/// own `place`, and the code that it has, come before either rule.
std::vector<Place> place_stages(const Wiring& wiring, const std::vector<PlacementFacts>& facts);

}  // namespace millrace
