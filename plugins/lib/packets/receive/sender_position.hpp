// Where a sender's count or time stamps put it among the others.
#pragma once

#include "lib/packets/receive/sender_set.hpp"

namespace millrace {

bool is_dated(const Sequencer& sequencer, const Packet& packet);

/// Whether a packet's count, with any time stamp, can tell distances beyond one turn of a narrow count.
bool has_wide_count(const Sequencer& sequencer, const Packet& packet);

/// Returns the byte that lines a waiting sender up with the leader, if that is known and within `reach`.
std::optional<std::int64_t> position_beside(const SenderState& sender, const Sequencer& leader, std::int64_t reach);

/// Whether a sender's first packet, which the others' count puts at `byte`, is the start of a count of its own: the
/// stream has gone past that byte by more packets than the sender has ever sent.
bool starts_late(const Sequencer& sequencer, std::int64_t byte);

}  // namespace millrace
