#include "job/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

std::string folder() {
  const char* given = std::getenv("TMPDIR");
  return given != nullptr && *given != '\0' ? given : "/tmp";
}

std::int64_t checked(std::int64_t result) {
  if (result > 0 || (result < 0 && errno == EINTR)) return std::max<std::int64_t>(result, 0);
  const char* reason = std::strerror(result < 0 ? errno : EIO);
  fail("cannot keep this rank's part in '", folder(), "' until its turn: ", reason, "; TMPDIR names another folder");
}

}  // namespace

Spool::Spool() {
  std::string path = folder() + "/millrace-XXXXXX";
  file_ = mkostemp(path.data(), O_CLOEXEC);
  if (file_ < 0) checked(-1);
  unlink(path.c_str());
}

Spool::~Spool() { close(file_); }

void Spool::push(std::span<const char> bytes) {
  if (size() == 0) begin_ = end_ = 0;
  while (!bytes.empty()) {
    const std::int64_t count = checked(pwrite(file_, bytes.data(), bytes.size(), end_));
    end_ += count;
    bytes = bytes.subspan(count);
  }
}

void Spool::pop(std::span<char> bytes) {
  while (!bytes.empty()) {
    const std::int64_t count = checked(pread(file_, bytes.data(), bytes.size(), begin_));
    begin_ += count;
    bytes = bytes.subspan(count);
  }
}

}  // namespace millrace
