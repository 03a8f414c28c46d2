#include "registry/file_read.hpp"

#include <unistd.h>

#include <cerrno>
#include <millrace/stage/error.hpp>
#include <system_error>

namespace millrace {

void read_whole(const FileRead& read) {
  for (std::int64_t done = 0; done < read.bytes;) {
    const ssize_t count = pread(read.descriptor, read.to + done, read.bytes - done, read.offset + done);
    if (count == 0) fail_as_cut_short(read.name);
    if (count > 0) {
      done += count;
    } else if (const int reason = errno; reason != EINTR) {
      fail("cannot read ", read.name, ": ", std::generic_category().message(reason));
    }
  }
}

void fail_as_cut_short(const std::string& name) { fail(name, " became shorter while it was being read"); }

}  // namespace millrace
