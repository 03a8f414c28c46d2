#pragma once

#include <cstdint>
#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>

#include "io/interrupt.hpp"

namespace millrace {

/// What any source counts its last, partial frame in.
Counter leftover_bytes_counter(Start& start);

/// And what was waiting for it when it stopped.
Counter unread_bytes_counter(Start& start);

/// Reads a socket straight into a source's blocks. A read may end inside a frame: the part
/// stays in the ring, where the next block begins.
class ByteStream {
 public:
  explicit ByteStream(Start& start) : leftover_(leftover_bytes_counter(start)), unread_(unread_bytes_counter(start)) {}

  /// Waits until there is something to read, or cancel is called.
  void read(const File& from, const CpuBlock& block);
  /// Any thread.
  void cancel() const { interrupt_.raise(); }

 private:
  std::int64_t held_ = 0;
  Counter leftover_;
  Counter unread_;
  Interrupt interrupt_;
};

}  // namespace millrace
