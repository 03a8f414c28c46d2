// Runs of bits, which fill each byte from its low end, or from its high end if `high_first`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace millrace {

/// Replaces `count` bits of a byte, from bit `first` in the order that they are packed in.
inline void put_bits(std::uint8_t& byte, int first, int count, unsigned value, bool high_first) {
  const int shift = high_first ? 8 - first - count : first;
  const unsigned mask = ((1U << count) - 1) << shift;
  byte = static_cast<std::uint8_t>((byte & ~mask) | (value << shift & mask));
}

inline void copy_bits(std::uint8_t* to, std::int64_t to_bit, const std::uint8_t* from, std::int64_t from_bit,
                      std::int64_t bits, bool high_first) {
  while (bits > 0) {
    const auto count = static_cast<int>(std::min({bits, 8 - to_bit % 8, 8 - from_bit % 8}));
    const unsigned value = from[from_bit / 8] >> (high_first ? 8 - from_bit % 8 - count : from_bit % 8);
    put_bits(to[to_bit / 8], static_cast<int>(to_bit % 8), count, value, high_first);
    to_bit += count;
    from_bit += count;
    bits -= count;
  }
}

inline void set_bits(std::uint8_t* to, std::int64_t first, std::int64_t bits, bool on, bool high_first) {
  const std::int64_t end = first + bits;
  const std::int64_t whole_from = std::min(end, (first + 7) / 8 * 8);
  const std::int64_t whole_to = std::max(whole_from, end / 8 * 8);
  const unsigned value = on ? 0xff : 0;
  if (first < whole_from)
    put_bits(to[first / 8], static_cast<int>(first % 8), static_cast<int>(whole_from - first), value, high_first);
  std::memset(to + whole_from / 8, static_cast<int>(value), (whole_to - whole_from) / 8);
  if (whole_to < end) put_bits(to[whole_to / 8], 0, static_cast<int>(end - whole_to), value, high_first);
}

}  // namespace millrace
