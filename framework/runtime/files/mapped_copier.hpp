// Copies from a file's pages in the page cache, with no system call for the copy itself.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "memory/memory.hpp"
#include "registry/file_read.hpp"

namespace millrace {

/// The first one that is made installs a handler for SIGBUS, which a mapping raises if its file has been cut short or
/// its disk fails. So it is not for a run in another program's process.
///
/// Threads: any thread may call. `mutex_` guards the list of spans and what has been touched in them.
class MappedCopier {
 public:
  /// Stores that go past the CPU's cache are quicker where the destination is not in it.
  explicit MappedCopier(bool goes_past_cache);

  /// `file` is the status of the read's descriptor. Returns false if the file cannot be mapped or has not given all the
  /// bytes. A plain read then gets them, or finds out why not.
  bool copy(const FileRead& read, const struct stat& file);

  /// A mapped part of a file.
  struct Span {
    struct stat file{};
    std::int64_t offset = 0;
    std::unique_ptr<Memory> pages;
    std::atomic<bool> has_faulted = false;  ///< Its pages have been replaced with zeros.
    // The pages that count as the process's memory lie within these bounds.
    std::int64_t touched_from = INT64_MAX;
    std::int64_t touched_to = 0;
    std::int64_t touched_bytes = 0;
  };

 private:
  std::shared_ptr<Span> find_span(int descriptor, const struct stat& file, std::int64_t offset);
  void let_go(Span& span, std::int64_t from, std::int64_t bytes);

  bool goes_past_cache_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Span>> spans_;
};

}  // namespace millrace
