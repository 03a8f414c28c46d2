#include "io/byte_stream.hpp"

#include <unistd.h>

namespace millrace {

Counter leftover_bytes_counter(Start& start) {
  return start.counter("leftover_bytes",
                       "bytes of the input were dropped: a part of a frame, or beyond what its headers account for");
}

Counter unread_bytes_counter(Start& start) {
  return start.counter("unread_bytes", "bytes had arrived but were not yet read when the source stopped");
}

void ByteStream::read(const File& from, const CpuBlock& block) {
  const mr_port& out = block.output();
  const std::int64_t room = out.frames * out.frame_bytes;
  bool closed = false;
  // A stopped source takes all that has arrived, as far as there is room.
  for (bool more = true; more && held_ < room && interrupt_.await(from, POLLIN, block.last() ? 0 : -1);) {
    const ssize_t count = ::read(from.descriptor(), static_cast<char*>(out.data) + held_, room - held_);
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
      leftover_.add(held_);
      from.fail_to("read");
    }
    held_ += std::max<ssize_t>(count, 0);
    closed = count == 0;
    more = block.last() && count > 0;
  }
  block.produced(held_ / out.frame_bytes);
  held_ %= out.frame_bytes;
  if (!closed && !block.last()) return;
  block.end();
  leftover_.add(held_);
  unread_.add(from.waiting());
}

}  // namespace millrace
