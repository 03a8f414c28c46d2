#include "lib/packets/receive/sender_position.hpp"

#include <utility>

namespace millrace {
namespace {

/// A count that starts again is near the others' by chance if all are still low. So it is taken to be the same count
/// only if it is this many times larger than its distance from theirs.
constexpr std::uint64_t count_to_distance = 64;

}  // namespace

bool is_dated(const Sequencer& sequencer, const Packet& packet) { return sequencer.protocol().time_ns(packet) != 0; }

bool has_wide_count(const Sequencer& sequencer, const Packet& packet) {
  const Protocol& protocol = sequencer.protocol();
  return protocol.count_range() == 0 || std::isfinite(protocol.packets_between(packet, packet));
}

std::optional<std::int64_t> position_beside(const SenderState& sender, const Sequencer& leader, std::int64_t reach) {
  const Sequencer& sequencer = *sender.sequencer;
  const Packet origin = sequencer.stray_filter().origin();
  const auto distance = [&](std::int64_t byte) { return std::abs(byte - leader.end_byte()); };
  const std::optional<std::int64_t> own = sequencer.position_by_own_count();
  const bool is_own_near = own && sender.is_aligned() && distance(*own) <= reach;
  if (is_own_near && sequencer.has_jumped_in_time()) return own;

  std::optional<std::int64_t> byte = leader.position_of(origin, reach);
  if (byte && (sequencer.has_started() || has_restarted(&sender)) && !is_dated(sequencer, origin)) {
    const bool is_new_count = !sequencer.has_jumped() || sender.alignment == Alignment::own_count;
    const auto packets = static_cast<std::uint64_t>(std::abs(*byte - leader.placed_end()) / origin.payload_bytes);
    const bool is_no_chance = sequencer.protocol().count_range() == 0
                                  ? packets * count_to_distance <= sequencer.protocol().sent_before(origin)
                                  : sequencer.has_jumped();
    // If a gap in its own count explains where the stream is as well as the leader's count does, it has kept its own.
    const bool is_set_anew = is_no_chance && (!own || distance(*byte) < distance(*own));
    if (!has_wide_count(sequencer, origin) || (is_new_count && !is_set_anew)) byte.reset();
  }
  return byte || !is_own_near ? byte : own;
}

bool starts_late(const Sequencer& sequencer, std::int64_t byte) {
  const Packet origin = sequencer.stray_filter().origin();
  const std::int64_t packets = (sequencer.filled() - byte) / origin.payload_bytes;
  // A narrow count is often low by chance.
  const std::int64_t least = sequencer.protocol().count_range() != 0 ? sequencer.stray_filter().near_packets() : 0;
  return !sequencer.has_started() && !is_dated(sequencer, origin) && packets > least &&
         std::cmp_greater(packets, sequencer.protocol().sent_before(origin));
}

}  // namespace millrace
