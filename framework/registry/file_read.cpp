#include "registry/file_read.hpp"

#include <unistd.h>

#include <cerrno>
#include <millrace/stage/error.hpp>
#include <system_error>

namespace millrace {

std::int64_t place_in_output(const mr_block& block, const FileRead& read) {
  const mr_port out = block.output_count > 0 ? *block.outputs[0] : mr_port{};
  const std::int64_t room = out.frames * out.frame_bytes;
  const std::int64_t at = reinterpret_cast<std::intptr_t>(read.to) - reinterpret_cast<std::intptr_t>(out.data);
  if (at < 0 || read.bytes < 0 || read.bytes > room - at)
    fail("the plugin reads ", read.bytes, " bytes of ", read.name, " to byte ", at, " of an output of ", room);
  if (read.offset < 0) fail("the plugin reads ", read.name, " from offset ", read.offset);
  return at;
}

void read_whole(const FileRead& read) {
  for (std::int64_t done = 0; done < read.bytes;) {
    const ssize_t count = pread(read.descriptor, read.to + done, read.bytes - done, read.offset + done);
    if (count == 0) fail_as_cut_short(read.name, read.offset + read.bytes);
    if (count > 0) {
      done += count;
    } else if (const int reason = errno; reason != EINTR) {
      fail("cannot read ", read.name, ": ", std::generic_category().message(reason));
    }
  }
}

void fail_as_cut_short(const std::string& name, std::int64_t needed_bytes) {
  fail(name, " became shorter while it was being read, or never had the ", needed_bytes, " bytes that are needed");
}

}  // namespace millrace
