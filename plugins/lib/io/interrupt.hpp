// A wait on a descriptor that another thread can end.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>

#include "lib/io/file.hpp"

namespace millrace {

/// Lets one thread end another's waits on descriptors, the current one and all later ones. Any thread may call any
/// member, with no lock.
class Interrupt {
 public:
  Interrupt() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "an event descriptor") {
    if (event_.descriptor() < 0) event_.fail_to("make");
  }

  /// Ends the waits.
  void raise() const { eventfd_write(event_.descriptor(), 1); }

  /// Waits until `file` is ready for `events`. False if it is not, and the time is up or raise was called.
  bool await(const File& file, short events = POLLIN, int timeout_ms = -1) const {
    std::array<pollfd, 2> wanted{{{file.descriptor(), events, 0}, {event_.descriptor(), POLLIN, 0}}};
    while (poll(wanted.data(), wanted.size(), timeout_ms) < 0) {
      if (errno != EINTR) file.fail_to("wait for");
    }
    return wanted[0].revents != 0;
  }

  /// Sleeps for that long. Returns true, and early, if `raise` is called.
  bool sleep(int milliseconds) const { return await(event_, POLLIN, milliseconds); }

 private:
  File event_;
};

}  // namespace millrace
