#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <numeric>

namespace millrace {

/// The part of the ring that packets may land in. Each plane (see unpack/encoding.hpp) is a stream
/// of bytes from one sender, and this says where its bytes lie.
struct Room {
  std::int64_t planes = 1;
  std::int64_t tile = 1;
  std::int64_t frame_bytes = 1;
  std::int64_t cell_bits = 8;
  std::int64_t frames = 0;
  Shape shape{};  ///< Of a frame. Its first axes are those of the planes.

  char* data = nullptr;
  std::int64_t first_frame = 0;

  std::int64_t byte_of(std::int64_t frame) const {
    return static_cast<std::int64_t>(__int128_t{frame} * cell_bits / 8);
  }
  std::int64_t frames_in(std::int64_t bytes) const {
    return static_cast<std::int64_t>(__int128_t{bytes} * 8 / cell_bits);
  }
  std::int64_t frames_touching(std::int64_t bytes) const {
    return static_cast<std::int64_t>((__int128_t{bytes} * 8 + cell_bits - 1) / cell_bits);
  }
  /// The fewest bytes that are whole cells.
  std::int64_t period() const { return std::lcm<std::int64_t>(8, cell_bits) / 8; }

  void move_to(void* block, std::int64_t position) {
    data = static_cast<char*>(block);
    first_frame = position;
    begin = byte_of(position);
    end = byte_of(position + frames);
  }

  /// Calls `body(address, count)` for each run of a plane's bytes [first, first + bytes).
  template <class Body>
  void visit(std::int64_t plane, std::int64_t first, std::int64_t bytes, Body body) const {
    first -= begin;
    if (tile == 1) return body(data + first, bytes);
    const std::int64_t run = tile * cell_bits / 8;
    while (bytes > 0) {
      const std::int64_t count = std::min(bytes, run - first % run);
      body(data + first / run * tile * frame_bytes + plane * run + first % run, count);
      first += count;
      bytes -= count;
    }
  }

  // In each plane's bytes.
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

}  // namespace millrace
