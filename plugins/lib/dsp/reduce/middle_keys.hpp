// Finds the middle of unsorted keys by counting. That is vectorised, where a partition would stall at each guess of a
// branch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace millrace {

/// The keys that sorting would put at (size - 1) / 2 and at size / 2.
template <class Key>
struct MiddleKeys {
  Key lower;
  Key upper;
};

/// For at most `width` keys: counts for each how many are smaller.
template <std::size_t width, class Key>
MiddleKeys<Key> middle_by_ranks(std::span<const Key> keys) {
  using Signed = std::make_signed_t<Key>;  // AVX2 compares only those.
  constexpr Key sign = std::numeric_limits<Signed>::min();
  const auto size = static_cast<Signed>(keys.size());
  std::array<Signed, width> own;
  own.fill(std::numeric_limits<Signed>::min());
  for (std::size_t i = 0; i < keys.size(); ++i) own[i] = static_cast<Signed>(keys[i] ^ sign);
  std::array<Signed, width> ranks{};
  for (const Key key : keys) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < width; ++i) ranks[i] += static_cast<Signed>(key ^ sign) < own[i] ? 1 : 0;
  }
  MiddleKeys<Key> middle{0, 0};
#pragma GCC unroll 4
  for (std::size_t i = 0; i < width; ++i) {
    const Key key = static_cast<Key>(own[i]) ^ sign;
    middle.lower = std::max<Key>(middle.lower, key & -static_cast<Key>(ranks[i] <= (size - 1) / 2));
    middle.upper = std::max<Key>(middle.upper, key & -static_cast<Key>(ranks[i] <= size / 2));
  }
  return middle;
}

template <class Key>
std::size_t count_below(std::span<const Key> keys, Key limit) {
  // A count as narrow as a key keeps the vectors full.
  constexpr std::size_t piece = 1 << 30;
  std::size_t total = 0;
  for (std::size_t first = 0; first < keys.size(); first += piece) {
    Key count = 0;
#pragma GCC unroll 4
    for (const Key key : keys.subspan(first, std::min(piece, keys.size() - first))) count += key < limit ? 1 : 0;
    total += count;
  }
  return total;
}

/// Halves the range from `low` to `high`, which holds all keys, until a guess parts them in the middle.
template <class Key>
MiddleKeys<Key> middle_by_halving(std::span<const Key> keys, Key low, Key high) {
  const std::size_t half = keys.size() / 2;
  while (low < high) {
    const Key guess = high - (high - low) / 2;
    const std::size_t below = count_below(keys, guess);
    if (below == half) {
      // The differences wrap round, so the largest is that of the nearest key below the guess.
      Key least = std::numeric_limits<Key>::max();
      Key most = 0;
      for (const Key key : keys) {
        least = std::min<Key>(least, key - guess);
        most = std::max<Key>(most, key - guess);
      }
      return {guess + (keys.size() % 2 == 1 ? least : most), guess + least};
    }
    low = below < half ? guess : low;
    high = below < half ? high : guess - 1;
  }
  return {low, low};
}

/// `low` and `high` are the least and the largest key. The keys may be put in another order.
template <class Key>
MiddleKeys<Key> middle_of(std::span<Key> keys, Key low, Key high) {
  if (keys.size() <= 8) return middle_by_ranks<8, Key>(keys);
  if (keys.size() <= 16) return middle_by_ranks<16, Key>(keys);
  if (keys.size() <= 32) return middle_by_ranks<32, Key>(keys);
  // Each count reads all keys, which pays only while they are in a cache.
  if (keys.size_bytes() <= 8 << 20) return middle_by_halving<Key>(keys, low, high);
  const auto upper = keys.begin() + std::ssize(keys) / 2;
  std::nth_element(keys.begin(), upper, keys.end());
  return {keys.size() % 2 == 1 ? *upper : *std::max_element(keys.begin(), upper), *upper};
}

}  // namespace millrace
