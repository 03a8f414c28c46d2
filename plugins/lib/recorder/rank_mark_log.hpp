// What a rank knows of its part of an output apart from the samples, written down for rank 0.
#pragma once

#include <deque>
#include <millrace/stage/timebase.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/io/file.hpp"

namespace millrace {

/// Frames in a row, without their samples.
struct MarkedFrames {
  std::int64_t position = 0;
  std::int64_t frames = 0;
  std::span<const mr_mark* const> marks;
};

class RankMarkLogWriter {
 public:
  RankMarkLogWriter(File file, Stream stream) : file_(std::move(file)), stream_(std::move(stream)) {}

  /// Each follows the last. One with no marks may be joined to it.
  void add(const MarkedFrames& marked);
  void close();

 private:
  void write_held();

  File file_;
  Stream stream_;
  MarkedFrames held_;  ///< Its marks are in `held_marks_`, as they are stored.
  std::string held_marks_;
};

class RankMarkLogReader {
 public:
  explicit RankMarkLogReader(File file) : file_(std::move(file)) {}

  /// Valid until the next call. Nothing at the end, or where the log was cut short.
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
