// One VDIF frame in each datagram.
#pragma once

#include "lib/packets/packer.hpp"
#include "lib/packets/protocol.hpp"

namespace millrace {

/// The frame starts `prefix_bytes` into the datagram.
std::unique_ptr<Protocol> vdif_protocol(const PacketSamples& samples, std::int64_t prefix_bytes);
/// Takes f32 or cf32 in the units of VDIF's levels.
std::unique_ptr<Packer> vdif_packer(const PackerParams& params, Setup& setup);

/// Throws unless it is a type that VDIF has and that fills its words.
void check_vdif_dtype(Dtype stored);

}  // namespace millrace
