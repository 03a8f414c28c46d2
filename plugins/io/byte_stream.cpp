#include "io/byte_stream.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "io/byte_order.hpp"

namespace millrace {

Counter leftover_bytes_counter(Start& start) {
  return start.counter("leftover_bytes", "bytes after the input's last frame were dropped");
}

ByteStream::ByteStream(Start& start, Dtype stored, std::int64_t skip, std::int64_t frames)
    : stored_(stored),
      skip_(skip),
      limit_(frames < 0 ? INT64_MAX : frames),
      leftover_(leftover_bytes_counter(start)),
      unread_(start.counter("unread_bytes", "bytes had arrived but were not yet read when the source stopped")),
      cancelled_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "an event descriptor") {
  if (cancelled_.descriptor() < 0) cancelled_.fail_to("make");
}

void ByteStream::cancel() const { eventfd_write(cancelled_.descriptor(), 1); }

bool ByteStream::readable(const File& from, bool wait) const {
  std::array<pollfd, 2> wanted{{{from.descriptor(), POLLIN, 0}, {cancelled_.descriptor(), POLLIN, 0}}};
  if (poll(wanted.data(), wanted.size(), wait ? -1 : 0) < 0 && errno != EINTR) from.fail_to("wait for");
  return wanted[0].revents != 0;
}

bool ByteStream::read(const File& from, const CpuBlock& block) {
  const mr_port& out = block.output();
  const std::int64_t room = std::min(out.frames, limit_ - frames_given_) * out.frame_bytes;
  bool closed = false;
  // A stopped source takes all that has arrived, as far as there is room.
  for (bool more = true; more && held_ < room && readable(from, !block.last());) {
    const ssize_t count = ::read(from.descriptor(), static_cast<char*>(out.data) + held_,
                                 skip_ > 0 ? std::min(skip_, room) : room - held_);
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
      leftover_.add(held_);
      from.fail_to("read");
    }
    if (count > 0 && skip_ > 0) {
      skip_ -= count;
    } else if (count > 0) {
      held_ += count;
    }
    closed = count == 0;
    more = block.last() && count > 0;
  }
  const std::int64_t frames = held_ / out.frame_bytes;
  to_little_endian(out.data, frames * out.frame_bytes, stored_);
  held_ -= frames * out.frame_bytes;
  frames_given_ += frames;
  block.produced(frames);
  if (!closed && !block.last() && frames_given_ < limit_) return false;
  block.end();
  leftover_.add(held_);
  if (int waiting = 0; block.last() && ioctl(from.descriptor(), FIONREAD, &waiting) == 0) unread_.add(waiting);
  return true;
}

}  // namespace millrace
