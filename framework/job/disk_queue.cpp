#include "job/disk_queue.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

std::string temporary_folder() {
  const char* given = std::getenv("TMPDIR");
  return given != nullptr && *given != '\0' ? given : "/tmp";
}

/// The bytes that a read or write has moved; 0 if it was interrupted. Throws if it has failed.
std::int64_t checked_count(std::int64_t result) {
  if (result > 0 || (result < 0 && errno == EINTR)) return std::max<std::int64_t>(result, 0);
  const char* reason = std::strerror(result < 0 ? errno : EIO);
  fail("cannot keep this rank's part in '", temporary_folder(), "' until its turn: ", reason,
       "; TMPDIR names another folder");
}

}  // namespace

DiskQueue::DiskQueue() {
  std::string path = temporary_folder() + "/millrace-XXXXXX";
  file_ = mkostemp(path.data(), O_CLOEXEC);
  if (file_ < 0) checked_count(-1);
  unlink(path.c_str());
}

DiskQueue::~DiskQueue() { close(file_); }

void DiskQueue::push(std::span<const char> bytes) {
  if (size() == 0) begin_ = end_ = 0;
  while (!bytes.empty()) {
    const std::int64_t count = checked_count(pwrite(file_, bytes.data(), bytes.size(), end_));
    end_ += count;
    bytes = bytes.subspan(count);
  }
}

void DiskQueue::pop(std::span<char> bytes) {
  while (!bytes.empty()) {
    const std::int64_t count = checked_count(pread(file_, bytes.data(), bytes.size(), begin_));
    begin_ += count;
    bytes = bytes.subspan(count);
  }
}

}  // namespace millrace
