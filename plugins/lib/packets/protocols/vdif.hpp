// VDIF, with one of its frames in each datagram.
#pragma once

#include "lib/packets/protocols/protocol.hpp"

namespace millrace {

/// The frame starts `prefix_bytes` into the datagram.
std::unique_ptr<Protocol> vdif_protocol(const PacketSamples& samples, std::int64_t prefix_bytes);

/// Throws unless it is a type that VDIF has and that fills its words.
void check_vdif_dtype(Dtype stored);

}  // namespace millrace
