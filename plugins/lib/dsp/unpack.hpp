// Decodes samples as files and packets store them: narrow, big-endian, or with channels apart. The tiles that they come
// in are described in lib/formats/encoding.hpp.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lib/dsp/element.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

// A decoder returns value number `index` of some stored bytes, as its Result.

template <class T>
struct CopyDecoder {
  using Result = T;
  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    return reinterpret_cast<const T*>(run)[index];
  }
};

template <class T>
struct ByteSwapDecoder {
  using Result = T;
  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    T value = reinterpret_cast<const T*>(run)[index];
    // Compilers recognise this loop as a byte swap.
    T result = 0;
    for (unsigned byte = 0; byte < sizeof(T); ++byte, value >>= 8U)
      result = static_cast<T>(result << 8U | (value & 0xffU));
    return result;
  }
};

/// Reads fields that are either whole bytes, or at most 32 bits.
struct BitField {
  int bits;
  bool big_endian;

  MILLRACE_ANYWHERE std::uint64_t operator()(const std::uint8_t* run, std::int64_t index) const {
    const std::int64_t first = index * bits;
    const int skipped = static_cast<int>(first & 7);
    const int bytes = (skipped + bits + 7) >> 3;
    std::uint64_t word = 0;
    for (int i = 0; i < bytes; ++i) word = word << 8U | run[(first >> 3) + (big_endian ? i : bytes - 1 - i)];
    return word >> (big_endian ? 8 * bytes - skipped - bits : skipped) & ((std::uint64_t{1} << bits) - 1);
  }
};

template <class T>
struct WideningDecoder {
  using Result = T;
  BitField field;
  std::uint64_t sign;  ///< The bit to extend, or 0.
  int shift;

  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    return static_cast<T>(((field(run, index) ^ sign) - sign) << shift);
  }
};

struct TableDecoder {
  using Result = float;
  BitField field;
  const float* levels;

  MILLRACE_ANYWHERE float operator()(const std::uint8_t* run, std::int64_t index) const {
    return levels[field(run, index)];
  }
};

/// Where a frame's values lie in a tile. A value is an element or a component, as the decoder takes them.
struct TileLayout {
  std::int64_t tile, frame_bytes, planes;
  std::int64_t values, cell_values, element_values;
  std::int64_t last_axis, rows;  ///< A stored frame is [rows, last_axis], and the stream's is its transpose.
  std::int64_t cell_bits;
  bool masked;

  struct Origin {
    std::int64_t plane, within;
  };

  /// Whether the values are stored in the stream's order.
  MILLRACE_ANYWHERE bool is_flat() const { return tile == 1 && last_axis == 1; }

  MILLRACE_ANYWHERE Origin origin(std::int64_t value) const {
    const std::int64_t element = value / element_values;
    const std::int64_t stored = (element % rows * last_axis + element / rows) * element_values + value % element_values;
    return {stored / cell_values, stored % cell_values};
  }

  /// Decodes one value of frame `t` of a tile that has `frames`.
  template <class Decoder>
  MILLRACE_ANYWHERE typename Decoder::Result decode(const Decoder& decoder, const std::uint8_t* data,
                                                    std::int64_t frames, std::int64_t t, Origin from) const {
    const std::int64_t cell = from.plane * frames + t;
    const std::int64_t flag = planes * frames * cell_bits + cell;
    if (masked && (data[flag >> 3] >> (flag & 7) & 1) == 0) return {};
    return decoder(data, cell * cell_values + from.within);
  }
};

template <class Decoder>
void unpack_flat(Decoder decoder, const std::uint8_t* __restrict in, typename Decoder::Result* __restrict out,
                 std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = decoder(in, i);
}

/// Takes each value through a strip of frames, which stays in cache until the frames are whole.
template <class Decoder>
void unpack_tile(TileLayout tiling, Decoder decoder, const std::uint8_t* __restrict in,
                 typename Decoder::Result* __restrict out, std::int64_t frames) {
  constexpr std::int64_t strip = 128;
  for (std::int64_t first = 0; first < frames; first += strip) {
    const std::int64_t end = std::min(frames, first + strip);
    for (std::int64_t value = 0; value < tiling.values; ++value) {
      const TileLayout::Origin from = tiling.origin(value);
      for (std::int64_t t = first; t < end; ++t)
        out[t * tiling.values + value] = tiling.decode(decoder, in, frames, t, from);
    }
  }
}

/// Decodes `frames` frames on the CPU.
template <class Decoder>
void unpack_frames(const TileLayout& tiling, const Decoder& decoder, const std::uint8_t* in,
                   typename Decoder::Result* out, std::int64_t frames) {
  if (tiling.is_flat()) return vectorised([&] { unpack_flat(decoder, in, out, frames * tiling.values); });
  // Interleaved frames are the same whatever their tiles, so they are taken as one.
  const std::int64_t tile = tiling.tile == 1 ? frames : tiling.tile;
  for (std::int64_t first = 0; first < frames; first += tile) {
    unpack_tile(tiling, decoder, in + first * tiling.frame_bytes, out + first * tiling.values,
                std::min(tile, frames - first));
  }
}

}  // namespace millrace
