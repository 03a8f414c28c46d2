#include "runtime/files/file_reader.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "plan/file_access.hpp"

namespace millrace {
namespace {

/// For less, the other ways cost more in system calls and in bookkeeping than they save.
constexpr std::int64_t min_mapped_read_bytes = 128 << 10;

std::int64_t bytes_from_disks() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::int64_t{usage.ru_inblock} * 512;
}

}  // namespace

FileReader::FileReader(const Plan& plan, int source, Backend* gpu, StageCounters& counters)
    : is_forced_(plan.target.forces_file_access),
      readers_beside_pinning_(std::max(1, plan.target.cores_near_gpu() - 1)),
      mapped_bytes_(counters.add({source, "mapped_bytes", ""}).count),
      chooser_(std::min(plan.chains[plan.stages[source].chain].lanes, plan.target.cores_near_gpu()),
               plan.stages[source].file_access == FileAccess::pin, bytes_from_disks),
      copier_(!keeps_ring_in_cache(plan, plan.stages[source])) {
  const PlannedStage& stage = plan.stages[source];
  if (stage.file_access == FileAccess::pin)
    windows_.emplace(*gpu, stage.name, window_bytes(plan, stage), counters.add({source, "pinned_bytes", ""}).count);
}

void FileReader::read(const FileRead& read, std::int64_t stream_byte) {
  struct stat file{};
  if (read.bytes < (is_forced_ ? 1 : min_mapped_read_bytes) || fstat(read.descriptor, &file) != 0 ||
      !S_ISREG(file.st_mode))
    return read_whole(read);
  const Clock::time_point began = Clock::now();
  FileAccess access = is_forced_ ? FileAccess::map : chooser_.for_copy();
  if (pins() && windows_->defer(read, file, stream_byte)) {
    access = FileAccess::pin;
  } else if (access == FileAccess::map && copier_.copy(read, file)) {
    std::atomic_ref(mapped_bytes_).fetch_add(read.bytes, std::memory_order_relaxed);
  } else {
    read_whole(read);
  }
  chooser_.note(access, read.bytes, began, Clock::now());
}

}  // namespace millrace
