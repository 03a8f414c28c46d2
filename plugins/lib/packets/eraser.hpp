#pragma once

#include <vector>

#include "lib/packets/plane.hpp"
#include "lib/packets/silence.hpp"

namespace millrace {

/// Writes what stands for zero in place of what was lost, between rounds. The sockets overflow meanwhile, which makes
/// more to fill, so a long gap is shared among threads.
class Eraser {
 public:
  Eraser(const Room& room, Dtype stored)
      : room_(room), silence_(silence_of(stored)), high_first_(stored.is_big_endian()) {}

  /// Takes note of the plane's gaps that are not erased yet.
  void add(Plane& plane);
  void erase();
  /// Erases a few bits of a plane at once.
  void erase_bits(std::int64_t plane, std::int64_t first, std::int64_t end) const;

 private:
  struct Run {
    char* data;
    std::int64_t bytes;
    std::int64_t first;  ///< Its place among its plane's bytes.
  };

  void fill(const Run& run) const;

  const Room& room_;
  std::vector<std::uint8_t> silence_;
  bool high_first_;
  std::vector<Run> runs_;
  std::int64_t bytes_ = 0;
};

}  // namespace millrace
