// The stored bytes that stand for a sample of zero.
#pragma once

#include <cstdint>
#include <millrace/stage/dtype.hpp>
#include <numeric>
#include <vector>

#include "lib/formats/bits.hpp"

namespace millrace {

/// Returns the shortest run of bytes that, repeated, makes stored samples that stand for zero. For unsigned types that
/// is the middle code, such as 128.
inline std::vector<std::uint8_t> zero_pattern(Dtype stored) {
  if (!stored.is_unsigned()) return {0};
  const int bits = stored.bits();
  std::vector<std::uint8_t> bytes(std::lcm(bits, 8) / 8);
  for (std::int64_t top = stored.is_big_endian() ? 0 : bits - 1; top < 8 * std::ssize(bytes); top += bits)
    put_bits(bytes[top / 8], static_cast<int>(top % 8), 1, 1, stored.is_big_endian());
  return bytes;
}

}  // namespace millrace
