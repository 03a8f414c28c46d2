// How far apart SPEAD packets lie.
#pragma once

#include "lib/packets/protocols/protocol.hpp"

namespace millrace {

/// A SPEAD packet may not say where it belongs, so this one's `parse` finds no samples. A HeapTracker makes the
/// Packets.
std::unique_ptr<Protocol> spead_protocol(const SpeadFormat& format, const PacketSamples& samples);

}  // namespace millrace
