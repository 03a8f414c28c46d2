// The two ways in which file_source fills its blocks.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>

#include "lib/formats/marker.hpp"
#include "lib/io/file_input.hpp"
#include "lib/io/pipe_input.hpp"
#include "lib/playback/gatherer.hpp"

namespace millrace {

struct LossCounters {
  LossCounters(Start& start, const Recording& recording);
  void add(const Losses& losses) const;

  Counter missing;
  Counter leftover;
  Counter filled;
};

/// Files can seek, so many lanes read them at once.
class FilePlayer {
 public:
  FilePlayer(const Recording& recording, const Marker& marker, Excerpt excerpt, const Losses& losses, bool direct,
             Start& start);
  void fill(const CpuBlock& block);

 private:
  /// With a descriptor of its own, each keeps its own read-ahead.
  struct Lane {
    Lane(const Recording& recording, bool direct)
        : input(static_cast<const FileInput&>(*recording.input), direct), gatherer(recording, input) {}

    FileInput input;
    Gatherer gatherer;
  };

  const Marker& marker_;
  Excerpt excerpt_;
  std::int64_t tile_;
  LossCounters counters_;
  std::deque<Lane> lanes_;
};

/// A pipe is read as it comes.
class PipePlayer {
 public:
  /// `wanted` is how many frames the user asked for, or 0. If `unexamined`, the samples may turn out to have a header.
  PipePlayer(Recording& recording, const Marker& marker, Excerpt excerpt, std::int64_t wanted, bool unexamined,
             Start& start);
  void fill(const CpuBlock& block);
  void cancel() const { pipe_.cancel(); }

 private:
  void pass_to_start();
  std::int64_t take_frames(char* to, std::int64_t room, std::int64_t frame_bytes);
  std::int64_t take_tile(char* to, std::int64_t most);
  void examine(std::string_view head) const;
  void count_losses(bool exhausted, bool stopped, std::int64_t frame_bytes);

  Recording& recording_;
  const Marker& marker_;
  PipeInput& pipe_;
  Gatherer gatherer_;
  Excerpt excerpt_;
  std::int64_t wanted_;
  bool unexamined_;
  LossCounters counters_;
  Counter unread_;
  std::int64_t position_ = 0;  ///< In the recording.
  std::int64_t held_ = 0;      ///< Bytes of the next frame that are in the ring already.
};

}  // namespace millrace
