#pragma once

#include <millrace/stage/setup.hpp>
#include <millrace/stage/timebase.hpp>
#include <string>
#include <string_view>

namespace millrace {

/// These three say whether a header that states something for frames with one timebase is wrong for those with a later
/// one. It is not if a live source has merely found out what was unknown.
inline bool has_new_rate(const Timebase& before, const Timebase& after) {
  return after.frame_rate != before.frame_rate && (before.frame_rate != 0 || after.tuned_from != before.tuned_from);
}
inline bool has_new_center(const Timebase& before, const Timebase& after) {
  return after.center_frequency != before.center_frequency &&
         (before.center_frequency != 0 || after.tuned_from != before.tuned_from);
}
/// A jump counts if its length is known, or if it makes a known time unknown.
inline bool has_new_time(const Timebase& before, const Timebase& after) {
  const bool has_moved = after.skipped != before.skipped || (before.time_ns != 0 && after.time_ns == 0);
  return has_moved && after.continuous_from != before.continuous_from;
}

/// How many times as wide the bins of `part` are as those of the stream that was planned, whose rate was different.
inline double bin_stretch(double planned_rate, const Stream& contents) {
  return planned_rate > 0 && contents.frame_rate > 0 ? contents.frame_rate / planned_rate : 1;
}

/// How a stream is written in one format. As it is, it writes raw samples.
class FormatWriter {
 public:
  virtual ~FormatWriter() = default;

  virtual void start(Start& /*start*/) {}
  /// What a file of `part` starts with. That has the time, rate and frequency of the file's first frame, and its
  /// `frames` may be MR_UNKNOWN. None of these changes the length, except in text.
  virtual std::string header(const Stream& /*contents*/) const { return {}; }
  /// Whether the header is wrong unless it has the true count of frames.
  virtual bool needs_count() const { return false; }
  /// What follows the frames.
  virtual std::string trailer(const Stream& /*contents*/) const { return {}; }
  /// Whether frames are written as text, each in a line of its own.
  virtual bool writes_lines() const { return false; }
  /// Whether a reader works out each frame's time from its place in the file and the header's one rate and start.
  virtual bool implies_times() const { return false; }
  /// Whether a header that was written for frames with timebase `before` is wrong for frames with timebase `after`.
  virtual bool needs_new_file(const Timebase& before, const Timebase& after) const {
    return implies_times() &&
           (has_new_rate(before, after) || has_new_center(before, after) || has_new_time(before, after));
  }
  /// The bytes of whole frames, of which the first is at `position`. Valid until the next call.
  virtual std::string_view encode(std::string_view frames, std::int64_t /*position*/, const Timebase& /*timebase*/) {
    return frames;
  }
};

}  // namespace millrace
