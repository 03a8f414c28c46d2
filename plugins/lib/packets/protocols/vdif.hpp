// VDIF, with one of its frames in each datagram.
#pragma once

#include "lib/formats/vdif/vdif_packet.hpp"
#include "lib/packets/protocols/protocol.hpp"

namespace millrace {

/// The frame starts `prefix_bytes` into the datagram.
std::unique_ptr<Protocol> vdif_protocol(const PacketSamples& samples, std::int64_t prefix_bytes);

}  // namespace millrace
