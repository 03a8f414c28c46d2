#include "plan/placement.hpp"

#include <algorithm>
#include <ranges>

namespace millrace {

std::vector<Place> place_stages(const Wiring& wiring, const std::vector<Abilities>& abilities) {
  // The side that the nearest copy above leaves the data on.
  std::vector<std::optional<Place>> above(abilities.size());
  for (const int entry : wiring.order) {
    for (const Tap& tap : wiring.inputs[entry]) {
      above[entry] =
          std::max(above[entry], abilities[tap.entry].copies_to ? abilities[tap.entry].copies_to : above[tap.entry]);
    }
  }
  // Whether the nearest copy below expects the data on the GPU.
  std::vector<char> fetched_below(abilities.size(), 0);
  for (const int entry : std::views::reverse(wiring.order)) {
    const std::optional<Place> copies_to = abilities[entry].copies_to;
    if (copies_to ? copies_to != Place::cpu : fetched_below[entry] == 0) continue;
    for (const Tap& tap : wiring.inputs[entry]) fetched_below[tap.entry] = 1;
  }

  const bool marked = std::ranges::any_of(abilities, [](const Abilities& can) { return can.copies_to.has_value(); });
  std::vector<Place> places;
  for (std::size_t entry = 0; entry < abilities.size(); ++entry) {
    const Abilities& can = abilities[entry];
    const bool wanted = !marked || (above[entry] ? above[entry] == Place::gpu : fetched_below[entry] != 0);
    places.push_back(can.asked.value_or(can.gpu && (wanted || !can.cpu) ? Place::gpu : Place::cpu));
  }
  return places;
}

}  // namespace millrace
