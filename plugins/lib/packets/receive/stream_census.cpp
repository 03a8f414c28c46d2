#include "lib/packets/receive/stream_census.hpp"

#include <algorithm>
#include <ranges>

#include "lib/description/utc.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_tallies = 4096;
constexpr std::int64_t lasting_steps = 16;
/// On a socket, a stream must begin this soon after the first, and go on for as long.
constexpr std::int64_t census_start_ns = ns_per_second;
/// One that takes longer than this to show that it lasts is not worth a recording.
constexpr std::int64_t census_end_ns = 10 * ns_per_second;

}  // namespace

void StreamCensus::add(const Packet& packet) {
  // The ID of an invalid VDIF frame may be anything.
  if (packet.is_invalid || (tallies_.size() == max_tallies && !tallies_.contains(packet.stream))) return;
  Tally& tally = tallies_.try_emplace(packet.stream, Tally{packet.arrival.time_ns, packet}).first->second;
  if (packet.goes_on_from(tally.last)) {
    ++tally.steps;
    tally.bytes += packet.payload_bytes;
  }
  tally.last = packet;
}

Shape StreamCensus::lasting() const {
  std::int64_t most = 0;
  for (const Tally& tally : tallies_ | std::views::values) most = std::max(most, tally.steps);
  Shape ids;
  for (const auto& [id, tally] : tallies_) {
    if (tally.steps >= lasting_steps || (tally.steps > 0 && 2 * tally.steps > most)) ids.push_back(id);
  }
  return ids;
}

Shape StreamCensus::lasting_from_start(std::optional<std::int64_t> recorded_bytes) const {
  std::int64_t start_ns = INT64_MAX;
  for (const Tally& tally : tallies_ | std::views::values) {
    // A stray may have come long before any stream.
    if (tally.steps > 0) start_ns = std::min(start_ns, tally.first_ns);
  }
  Shape ids;
  for (const auto& [id, tally] : tallies_) {
    if (tally.steps < lasting_steps || tally.first_ns - start_ns > census_start_ns) continue;
    const std::int64_t span_ns = tally.last.arrival.time_ns - tally.first_ns;
    const bool is_large = recorded_bytes && 2 * tally.bytes > *recorded_bytes;
    if (span_ns <= census_end_ns && (span_ns >= census_start_ns || is_large)) ids.push_back(id);
  }
  return ids;
}

std::string several_streams_message(Shape ids) {
  std::ranges::sort(ids);
  std::string list;
  for (const std::int64_t id : ids) list += text(list.empty() ? "" : ", ", id);
  return text("its packets are of several streams or threads, with the IDs ", list, "; set streams: [", ids[0],
              "] to take one, or streams: [", list, "] to make an axis of them");
}

}  // namespace millrace
