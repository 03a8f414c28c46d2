#include "io/syncer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace millrace {
namespace {

constexpr std::size_t max_waiting = 32;
/// Little enough for a slow disk to take before the watchdog loses patience.
constexpr std::int64_t piece_bytes = 16 << 20;

void check(int result, const File& file) {
  const bool is_unsupported = errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP;
  if (result != 0 && !is_unsupported) file.fail_to("sync");
}

}  // namespace

void Syncer::add(const File& file, std::int64_t from) {
  if (file.position() >= 0) waiting_.push_back({file.duplicate(), from});
}

void Syncer::sync(const std::vector<Job>& jobs, const Host& host) {
  for (const auto& [file, from] : jobs) {
    const int descriptor = file.descriptor();
    for (std::int64_t at = from, end = file.status().st_size; at + piece_bytes < end; at += piece_bytes) {
      // The disk is kept busy with the next pieces while this one is waited for.
      check(sync_file_range(descriptor, at, 4 * piece_bytes, SYNC_FILE_RANGE_WRITE), file);
      check(sync_file_range(descriptor, at, piece_bytes, SYNC_FILE_RANGE_WAIT_AFTER), file);
      host.alive();
    }
    check(fdatasync(descriptor), file);
    host.alive();
  }
}

void Syncer::advance() {
  if (is_busy() &&
      (waiting_.size() >= max_waiting || working_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout))
    working_.get();
  if (is_busy() || waiting_.empty()) return;
  const auto jobs = std::make_shared<std::vector<Job>>(std::exchange(waiting_, {}));
  // If there can be no thread, get() does the work.
  working_ = std::async(std::launch::async | std::launch::deferred, [jobs, host = host_] { sync(*jobs, host); });
}

void Syncer::finish() {
  if (is_busy()) working_.get();
  sync(std::exchange(waiting_, {}), host_);
}

}  // namespace millrace
