// The innermost loops of dedispersion on the CPU. A tile is one trial's sums over some frames, which stay in vector
// registers while a group of channels is added to them.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace millrace {

/// These take memory at any alignment.
template <class Vector>
void add_vector(Vector& total, const void* from) {
  Vector values;
  std::memcpy(&values, from, sizeof values);
  total += values;
}
template <class Vector>
void add_to_memory(void* to, const Vector& values) {
  Vector total = values;
  add_vector(total, to);
  std::memcpy(to, &total, sizeof total);
}

/// `T` is float or double.
template <class T>
struct CpuTile {
  using Sum = T;
  static constexpr std::int64_t frames = 256 / sizeof(T);
  /// What a tile takes from so many channels stays in the first-level cache for the next trial.
  static constexpr std::int64_t channels = 64;

  /// Where a frame's sum is among the tile's.
  static std::int64_t place_of(std::int64_t frame) { return frame; }

  /// `rows` are `pitch` apart, and each is taken from its own delay on.
  static void add(const T* rows, std::int64_t pitch, const std::int32_t* delays, std::int64_t count, Sum* sums) {
    using Vector [[gnu::vector_size(32)]] = T;
    constexpr std::int64_t lanes = sizeof(Vector) / sizeof(T);
    constexpr int vectors = frames / lanes;
    Vector totals[vectors]{};  // NOLINT(modernize-avoid-c-arrays): std::array would drop the attributes.
    for (std::int64_t channel = 0; channel < count; ++channel, rows += pitch) {
      const T* const values = rows + delays[channel];
#pragma GCC unroll 8
      for (int i = 0; i < vectors; ++i) add_vector(totals[i], values + i * lanes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < vectors; ++i) add_to_memory(sums + i * lanes, totals[i]);
  }
};

/// Bytes are added in pairs, as 16-bit words that may wrap round, and their high halves once more alone. The difference
/// is the sum of the low halves. That takes three operations for 32 values, where widening them would take four and a
/// second load.
template <>
struct CpuTile<std::uint8_t> {
  using Sum = std::uint32_t;
  static constexpr std::int64_t frames = 128;
  static constexpr std::int64_t channels = 128;
  static_assert(channels * UINT8_MAX <= UINT16_MAX);

  static std::int64_t place_of(std::int64_t frame) { return frame / 32 * 32 + frame % 4 * 8 + frame % 32 / 4; }

  static void add(const std::uint8_t* rows, std::int64_t pitch, const std::int32_t* delays, std::int64_t count,
                  Sum* sums) {
    using Pairs [[gnu::vector_size(32)]] = std::uint16_t;
    using Sums [[gnu::vector_size(32)]] = Sum;
    constexpr int vectors = frames / 32;
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    Pairs both[vectors]{};
    Pairs high[vectors]{};
    // NOLINTEND(modernize-avoid-c-arrays)
#pragma GCC unroll 2
    for (std::int64_t channel = 0; channel < count; ++channel, rows += pitch) {
      const std::uint8_t* const values = rows + delays[channel];
#pragma GCC unroll 8
      for (int i = 0; i < vectors; ++i) {
        Pairs pairs{};
        add_vector(pairs, values + i * sizeof(Pairs));
        both[i] += pairs;
        high[i] += pairs >> 8;
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < vectors; ++i, sums += 32) {
      const auto even = reinterpret_cast<Sums>(both[i] - (high[i] << 8));
      const auto odd = reinterpret_cast<Sums>(high[i]);
      add_to_memory(sums, even & UINT16_MAX);
      add_to_memory(sums + 8, odd & UINT16_MAX);
      add_to_memory(sums + 16, even >> 16);
      add_to_memory(sums + 24, odd >> 16);
    }
  }
};

}  // namespace millrace
