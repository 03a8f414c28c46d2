// Which frames of a recording lie at which true times.
#pragma once

#include <cstdint>
#include <deque>
#include <millrace/stage/timebase.hpp>

namespace millrace {

/// A recording is pieces of evenly spaced frames, with time left out between them. Times are in seconds since the
/// stream's start, and frames count from the recording's.
class SampleTimes {
 public:
  /// From `frame` on, which is `position` of the stream, this timebase holds.
  void add_piece(std::int64_t frame, const Timebase& timebase, std::int64_t position);

  /// Times before this will no longer be asked about, unless time has gone back.
  void forget_before(double seconds);

  /// The frame in which a time lies, or else the next one after it.
  std::int64_t frame_from(double seconds) const;
  /// The frame after the last one that begins before a time.
  std::int64_t frame_until(double seconds) const;
  /// When a frame of the latest piece begins.
  double seconds_of(std::int64_t frame) const;

 private:
  struct Piece {
    std::int64_t frame;
    double index;  ///< The number that its first frame would have if none had been left out.
    double rate;
  };

  std::int64_t frame_at(double seconds, bool rounds_up) const;

  std::deque<Piece> pieces_;
};

}  // namespace millrace
