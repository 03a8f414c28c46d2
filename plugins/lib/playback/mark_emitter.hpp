// Puts a recording's captures, gaps and annotations on file_source's stream, as marks.
#pragma once

#include <millrace/stage/setup.hpp>
#include <vector>

#include "lib/playback/recording.hpp"

namespace millrace {

/// The frames of a recording that are played. With `repeat`, they are played several times.
struct PlayRange {
  std::int64_t first = 0;
  std::int64_t frames = unlimited;
};

/// Emits the marks of each block. Each playing follows on in time from the one before. After `start` it changes
/// nothing, so blocks may come in any order, on any thread, with no lock.
class MarkEmitter {
 public:
  /// The stream ends after `total` frames at the latest.
  MarkEmitter(const Recording& recording, PlayRange range, std::int64_t total, const Host& host);

  /// The timebase at the stream's start.
  Timebase first_timebase() const;
  void start(Start& start);

  /// Emits all marks that the recording has for these frames of the stream.
  void mark(std::int64_t position, std::int64_t frames) const;
  /// Marks this many frames of `gap`, at this position in the stream, and counts them if the reader has filled them.
  void mark_gap(const RecordedGap& gap, std::int64_t position, std::int64_t frames) const;

 private:
  /// Frames [first, end) of the recording in one playing. Adding `shift` gives their positions in the stream.
  struct PlayedFrames {
    std::int64_t playing, first, end, shift;
  };

  Timebase timebase(std::int64_t playing, std::size_t number) const;
  double frequency_of(const Timebase& own) const;
  void mark_captures(const PlayedFrames& played, bool starts_block) const;
  void mark_gaps(const PlayedFrames& played) const;
  void mark_annotations(const PlayedFrames& played) const;

  std::size_t first_capture() const { return recording_.timeline.find(range_.first); }
  std::size_t last_capture() const { return recording_.timeline.find(range_.first + range_.frames - 1); }

  const Recording& recording_;
  PlayRange range_;
  std::int64_t total_;
  Host host_;
  Timebase
      planned_;  ///< The first timebase as planned. A pipe may show later that the range starts in another capture.
  std::vector<std::int64_t> gaps_reach_;  ///< The furthest end of each gap and those before it.
  Counter skipped_;
  std::optional<Counter> filled_;
};

}  // namespace millrace
