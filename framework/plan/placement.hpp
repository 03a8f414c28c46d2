#pragma once

#include <optional>
#include <vector>

#include "plan/wiring.hpp"

namespace millrace {

/// What placement needs to know of an entry.
struct Abilities {
  bool cpu = false;
  bool gpu = false;
  std::optional<Place> copies_to;
  std::optional<Place> asked;
};

/// Where each entry runs when there is a GPU. Written copies mark what runs on it; with none, all
/// that can does. A stage's own `place`, and the code it has, come before either.
std::vector<Place> place_stages(const Wiring& wiring, const std::vector<Abilities>& abilities);

}  // namespace millrace
