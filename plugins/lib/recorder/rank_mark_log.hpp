// The log in which each rank of a job split by time passes its marks to rank 0, which writes the header and the
// metadata.
#pragma once

#include <deque>
#include <millrace/stage/timebase.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/io/file.hpp"

namespace millrace {

/// A run of frames with their marks, but without their samples.
struct MarkedFrames {
  std::int64_t position = 0;
  std::int64_t frames = 0;
  std::span<const mr_mark* const> marks;
};

class RankMarkLogWriter {
 public:
  RankMarkLogWriter(File file, Stream stream) : file_(std::move(file)), stream_(std::move(stream)) {}

  /// Logs frames that follow the last ones. If they have no marks, they may be merged into the last entry.
  void add(const MarkedFrames& marked);
  void close();

 private:
  void write_held();

  File file_;
  Stream stream_;
  MarkedFrames held_;  ///< The entry that is not yet written. Its marks are in `held_marks_`, in their stored form.
  std::string held_marks_;
};

class RankMarkLogReader {
 public:
  explicit RankMarkLogReader(File file) : file_(std::move(file)) {}

  /// The next entry, which is valid until the next call. Returns nothing at the end, or where the log was cut short.
  std::optional<MarkedFrames> next();

 private:
  struct OwnedMark {
    mr_mark mark{};
    Timebase timebase;
    std::vector<float> shares;
    std::string text;
  };

  File file_;
  std::int64_t offset_ = 0;
  std::deque<OwnedMark> marks_;
  std::vector<const mr_mark*> pointers_;
};

}  // namespace millrace
