// Keeps the finished captures or annotations of a SigMF recording on the disk, so that they take no memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/io/atomic_file.hpp"

namespace millrace {

/// A capture or an annotation.
struct SigmfEntry {
  std::int64_t first;  ///< Its first frame, counted from the start of the recording.
  std::string object;  ///< As JSON, on one line.
};

/// Entries in order of their first frames. Once there are many, they go to a file with no name beside the recording.
/// A copy has the entries so far, and may be read on another thread while more are added to the original.
class EntryLog {
 public:
  EntryLog() = default;
  /// With an empty path, or in a folder that takes no new file, all stays in memory.
  explicit EntryLog(std::string beside) : beside_(std::move(beside)) {}

  /// Adds nothing, and returns false, if the entry begins before the last one.
  bool add(const SigmfEntry& entry);
  /// Moves the entries to the disk if they are many. If that throws, none is lost.
  void store();
  std::size_t size() const { return size_; }
  std::int64_t bytes() const { return stored_bytes_ + std::ssize(lines_); }

  /// Writes the entries of all the logs as one JSON list, in order, and one to a line. The earlier log wins a tie.
  static void write_list(const std::vector<EntryLog>& logs, const AtomicFile::Output& output);

 private:
  class Reader;

  std::string beside_;
  std::shared_ptr<const File> file_;
  std::int64_t stored_bytes_ = 0;
  std::string lines_;  ///< What follows the file. Each is an entry's first frame and then its object.
  std::int64_t last_first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace millrace
