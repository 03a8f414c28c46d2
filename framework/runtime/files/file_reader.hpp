// Answers mr_host.read_file for a source whose files may be mapped.
#pragma once

#include <optional>

#include "plan/plan.hpp"
#include "runtime/files/access_chooser.hpp"
#include "runtime/files/mapped_copier.hpp"
#include "runtime/files/pinned_windows.hpp"
#include "runtime/observe/stage_counters.hpp"

namespace millrace {

/// Hands each read to pread, a mapping or a pinned window, as the chooser says. What the other two cannot do, pread
/// does.
///
/// Threads: the source's lanes call read() at once. Its parts have their own locks.
class FileReader {
 public:
  /// `gpu` may be null unless the source's access is FileAccess::pin.
  FileReader(const Plan& plan, int source, Backend* gpu, StageCounters& counters);

  /// The read starts at that byte of the stream.
  void read(const FileRead& read, std::int64_t stream_byte);

  /// Null if the plan has none.
  PinnedWindows* windows() { return windows_ ? &*windows_ : nullptr; }
  /// How many of the source's blocks should run at once. Pinning needs a core too.
  int readers_wanted() const {
    return windows_ && windows_->has_waiting() ? readers_beside_pinning_ : chooser_.most_readers();
  }

 private:
  bool pins() const { return windows_ && (is_forced_ || chooser_.pins()); }

  bool is_forced_;
  int readers_beside_pinning_;
  std::int64_t& mapped_bytes_;
  AccessChooser chooser_;
  MappedCopier copier_;
  std::optional<PinnedWindows> windows_;
};

}  // namespace millrace
