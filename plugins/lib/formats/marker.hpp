#pragma once

#include <millrace/stage/setup.hpp>
#include <vector>

#include "lib/formats/recording.hpp"

namespace millrace {

/// The frames of a recording that make one playing of it.
struct Excerpt {
  std::int64_t first = 0;
  std::int64_t frames = unlimited;
};

/// Marks a recording's captures, gaps and annotations on the stream that its playings make. Each playing follows on in
/// time from the one before. Nothing is kept from call to call, so blocks may come in any order, on any thread.
class Marker {
 public:
  /// The stream ends after `total` frames at the latest.
  Marker(const Recording& recording, Excerpt excerpt, std::int64_t total, const Host& host);

  /// At the stream's start.
  Timebase first_timebase() const;
  void start(Start& start);

  /// All that the recording says of these frames of the stream.
  void mark(std::int64_t position, std::int64_t frames) const;
  /// Frames of `gap`, at this position in the stream.
  void mark_gap(const Gap& gap, std::int64_t position, std::int64_t frames) const;

 private:
  /// Frames [first, end) of the recording in one playing. Adding `shift` gives their positions in the stream.
  struct Stretch {
    std::int64_t playing, first, end, shift;
  };

  Timebase timebase(std::int64_t playing, std::size_t number) const;
  double frequency_of(const Timebase& own) const;
  void mark_captures(const Stretch& stretch, bool starts_block) const;
  void mark_gaps(const Stretch& stretch) const;
  void mark_annotations(const Stretch& stretch) const;

  std::size_t first_capture() const { return recording_.timeline.find(excerpt_.first); }
  std::size_t last_capture() const { return recording_.timeline.find(excerpt_.first + excerpt_.frames - 1); }

  const Recording& recording_;
  Excerpt excerpt_;
  std::int64_t total_;
  Host host_;
  Timebase planned_;                      ///< A pipe may show later that its excerpt starts in another capture.
  std::vector<std::int64_t> gaps_reach_;  ///< The furthest end of each gap and those before it.
  Counter skipped_;
};

}  // namespace millrace
