// VITA 49 signal data and context packets, which DIFI is a profile of.
#pragma once

#include "lib/packets/protocols/protocol.hpp"

namespace millrace {

// Indicators, in a trailer or in the context's word of states.
constexpr int vita49_sample_loss_bit = 12;
constexpr int vita49_inverted_bit = 14;
constexpr int vita49_valid_bit = 18;

std::unique_ptr<Protocol> vita49_protocol(const PacketSamples& samples);

}  // namespace millrace
