#include "lib/dsp/transpose.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace millrace {
namespace {

/// Transposes a square whose rows are vectors of 16 bytes. Each round interleaves the upper rows with the lower ones.
template <class T, std::size_t... Lane>
void transpose_square(const char* in, std::int64_t in_pitch, char* out, std::int64_t out_pitch,
                      std::index_sequence<Lane...> /*lanes*/) {
  constexpr std::size_t side = sizeof...(Lane);
  using Vector [[gnu::vector_size(16)]] = T;
  // NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector attribute.
  Vector rows[side];
  Vector next[side];
  // NOLINTEND(modernize-avoid-c-arrays)
  (std::memcpy(&rows[Lane], in + static_cast<std::int64_t>(Lane) * in_pitch, 16), ...);
#pragma GCC unroll 4
  for (std::size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < side / 2; ++i) {
      const Vector upper = rows[i];
      const Vector lower = rows[i + side / 2];
      next[2 * i] = __builtin_shufflevector(upper, lower, (Lane / 2 + Lane % 2 * side)...);
      next[2 * i + 1] = __builtin_shufflevector(upper, lower, (side / 2 + Lane / 2 + Lane % 2 * side)...);
    }
    ((rows[Lane] = next[Lane]), ...);
  }
  (std::memcpy(out + static_cast<std::int64_t>(Lane) * out_pitch, &rows[Lane], 16), ...);
}

/// It goes in tiles that are one cache line wide on both sides. Pitches are in bytes.
template <class T>
void transpose_in_tiles(std::int64_t rows, std::int64_t columns, const char* in, std::int64_t in_pitch, char* out,
                        std::int64_t out_pitch) {
  constexpr std::int64_t size = sizeof(T);
  constexpr std::int64_t side = 16 / size;
  constexpr std::int64_t tile = 4 * side;
  const auto from = [&](std::int64_t row, std::int64_t column) { return in + row * in_pitch + column * size; };
  const auto to = [&](std::int64_t row, std::int64_t column) { return out + column * out_pitch + row * size; };
  for (std::int64_t top = 0; top < rows; top += tile) {
    const std::int64_t bottom = std::min(rows, top + tile);
    std::int64_t column = 0;
    if constexpr (side > 1) {
      for (; bottom - top == tile && column + side <= columns; column += side) {
        for (std::int64_t row = top; row < bottom; row += side)
          transpose_square<T>(from(row, column), in_pitch, to(row, column), out_pitch,
                              std::make_index_sequence<side>());
      }
    }
    for (; column < columns; ++column) {
      for (std::int64_t row = top; row < bottom; ++row) std::memcpy(to(row, column), from(row, column), size);
    }
  }
}

}  // namespace

void transpose_matrix(std::int64_t element_bytes, std::int64_t rows, std::int64_t columns, const void* in,
                      std::int64_t in_stride, void* out, std::int64_t out_stride) {
  const auto with = [&]<class T>(T) {
    transpose_in_tiles<T>(rows, columns, static_cast<const char*>(in), in_stride * element_bytes,
                          static_cast<char*>(out), out_stride * element_bytes);
  };
  switch (element_bytes) {
    case 1: return with(std::uint8_t{});
    case 2: return with(std::uint16_t{});
    case 4: return with(std::uint32_t{});
    case 8: return with(std::uint64_t{});
    default: return with(__uint128_t{});
  }
}

}  // namespace millrace
