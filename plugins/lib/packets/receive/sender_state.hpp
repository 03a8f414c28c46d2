// What the Aligner and its parts know of each sender.
#pragma once

#include <optional>
#include <vector>

#include "lib/packets/receive/datagram_reader.hpp"

namespace millrace {

enum class Alignment : std::uint8_t {
  aligned,    ///< Its samples lie beside those that the others took at the same time.
  too_far,    ///< Its count is too far from the others' for a buffer to make up the difference.
  own_count,  ///< It, or the others, started counting again, so the counts say nothing of each other.
};

/// The packet with which a sender began to count again, and where the stream stood when it came.
struct Restart {
  Packet origin;
  std::int64_t byte;
};

/// Only the source's thread uses it, between rounds.
struct SenderState {
  Sequencer* sequencer;
  std::size_t reader;  ///< The index of its DatagramReader.
  bool shares_reader;

  // Set by the Aligner.
  Alignment alignment = Alignment::aligned;
  std::optional<Clock::time_point> waiting_since{};  ///< For a position.
  std::vector<std::int64_t> taken_before_wait{};     ///< Each sender's `taken_bytes` at that time.
  std::int64_t arrived_at_byte = 0;  ///< Where the stream stood when the first packet that it now holds came.
  std::optional<Restart> restart{};  ///< If it has been running since one.

  // Set by the SlowSenders.
  bool is_slow = false;  ///< Its latest packet came while it was far behind, or it is unaligned since one did.
  std::int64_t taken_bytes = 0;
  std::int64_t behind_since_ns = INT64_MAX;
  bool was_drained_behind = false;  ///< Its socket has been empty since then.

  // Set by the Timeouts.
  bool is_silent = false;  ///< The stream goes on without it.
  std::int64_t progress = 0;
  Clock::time_point last_packet{};
  Clock::time_point last_level{};  ///< When it last had a packet, or was not behind the others.
  std::int64_t holes_end = 0;      ///< Holes before this byte have been open since `holes_since`.
  Clock::time_point holes_since{};
  std::optional<Clock::time_point> time_check_since{};

  bool is_aligned() const { return alignment == Alignment::aligned; }
  /// The first packet that it holds, or if it is running, the one that it restarted with.
  Packet origin() const {
    return restart && sequencer->is_running() ? restart->origin : sequencer->stray_filter().origin();
  }
  /// Whether the others can be lined up with it.
  bool can_lead() const { return is_aligned() && sequencer->is_running() && !is_silent; }
};

inline bool goes_on_after(const Sequencer& sequencer, const Packet& packet) {
  return sequencer.is_running() && sequencer.latest().arrival.time_ns > packet.arrival.time_ns;
}

inline bool knows_gap(const SenderState* sender) { return sender->sequencer->position_by_own_count().has_value(); }

/// Whether the stream has gone past the place that a waiting sender's own count gives it.
inline bool is_behind(const SenderState* sender) {
  return sender->sequencer->position_by_own_count().value_or(INT64_MAX) < sender->sequencer->filled();
}

/// Whether a waiting sender has begun a count of its own, so that only its packets' arrival says where they belong.
inline bool has_restarted(const SenderState* sender) {
  return !knows_gap(sender) && (sender->sequencer->has_started() || sender->alignment == Alignment::own_count);
}

}  // namespace millrace
