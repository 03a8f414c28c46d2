// Mirrors the spectrum of a packet whose sideband is not the stream's.
#pragma once

#include <millrace/stage/dtype.hpp>
#include <span>

namespace millrace {

/// Negates each Q of big-endian complex samples, which mirrors their spectrum. The lowest integer becomes the highest.
void conjugate(std::span<char> payload, Dtype stored);

}  // namespace millrace
