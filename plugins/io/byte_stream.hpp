#pragma once

#include <cstdint>
#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>
#include <string>

#include "io/file.hpp"

namespace millrace {

/// What any source counts its last, partial frame in.
Counter leftover_bytes_counter(Start& start);

/// Reads a pipe or socket straight into a source's blocks. A read may end inside a frame: the part
/// stays in the ring, where the next block begins.
class ByteStream {
 public:
  /// Passes over `skip` bytes first, and ends after `frames`, unless that is MR_UNKNOWN.
  ByteStream(Start& start, Dtype stored, std::int64_t skip, std::int64_t frames);

  /// Waits until there is something to read, or cancel is called. True if the stream has ended.
  bool read(const File& from, const CpuBlock& block);
  /// Any thread.
  void cancel() const;
  std::int64_t frames_given() const { return frames_given_; }
  bool is_skipping() const { return skip_ > 0; }

 private:
  bool readable(const File& from, bool wait) const;

  Dtype stored_;
  std::int64_t skip_;
  std::int64_t limit_;
  std::int64_t frames_given_ = 0;
  std::int64_t held_ = 0;
  Counter leftover_;
  Counter unread_;
  File cancelled_;
};

}  // namespace millrace
