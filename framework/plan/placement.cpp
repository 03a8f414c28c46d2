#include "plan/placement.hpp"

#include <algorithm>
#include <ranges>

namespace millrace {

std::vector<Place> place_stages(const Wiring& wiring, const std::vector<PlacementFacts>& facts) {
  // The side that the nearest copy above leaves the data on.
  std::vector<std::optional<Place>> above(facts.size());
  for (const int entry : wiring.order) {
    for (const OutputRef& read : wiring.inputs[entry]) {
      above[entry] =
          std::max(above[entry], facts[read.entry].copies_to ? facts[read.entry].copies_to : above[read.entry]);
    }
  }
  // Whether the nearest copy below expects the data on the GPU.
  std::vector<char> fetched_below(facts.size(), 0);
  for (const int entry : std::views::reverse(wiring.order)) {
    const std::optional<Place> copies_to = facts[entry].copies_to;
    if (copies_to ? copies_to != Place::cpu : fetched_below[entry] == 0) continue;
    for (const OutputRef& read : wiring.inputs[entry]) fetched_below[read.entry] = 1;
  }

  const bool marked = std::ranges::any_of(facts, [](const PlacementFacts& can) { return can.copies_to.has_value(); });
  std::vector<Place> places;
  for (std::size_t entry = 0; entry < facts.size(); ++entry) {
    const PlacementFacts& can = facts[entry];
    const bool wanted = !marked || (above[entry] ? above[entry] == Place::gpu : fetched_below[entry] != 0);
    places.push_back(can.asked.value_or(can.gpu && (wanted || !can.cpu) ? Place::gpu : Place::cpu));
  }
  return places;
}

}  // namespace millrace
