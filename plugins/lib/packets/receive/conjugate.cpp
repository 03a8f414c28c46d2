#include "lib/packets/receive/conjugate.hpp"

#include <cstdint>

namespace millrace {
namespace {

/// With a constant width of whole bytes, the compiler leaves out the loops and masks.
inline void negate_each_q(std::span<char> payload, Dtype stored, int bits) {
  const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
  const std::uint64_t mask = sign | (sign - 1);
  for (std::int64_t first = bits; first + bits <= 8 * std::ssize(payload); first += 2 * std::int64_t{bits}) {
    auto* const bytes = reinterpret_cast<std::uint8_t*>(&payload[first / 8]);
    const int skipped = bits % 8 == 0 ? 0 : static_cast<int>(first % 8);
    const int count = (skipped + bits + 7) / 8;
    const int shift = 8 * count - skipped - bits;
    std::uint64_t word = 0;
    for (int i = 0; i < count; ++i) word = word << 8U | bytes[i];
    const std::uint64_t value = word >> shift & mask;
    const std::uint64_t integer = stored.is_unsigned() || value == sign ? ~value : -value;
    word ^= (stored.is_float() ? sign : (value ^ integer) & mask) << shift;
    for (int i = count; i-- > 0; word >>= 8U) bytes[i] = static_cast<std::uint8_t>(word);
  }
}

}  // namespace

void conjugate(std::span<char> payload, Dtype stored) {
  if (stored.bits() == 8) return negate_each_q(payload, stored, 8);
  if (stored.bits() == 16) return negate_each_q(payload, stored, 16);
  negate_each_q(payload, stored, stored.bits());
}

}  // namespace millrace
