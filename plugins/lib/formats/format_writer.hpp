// The interface that file_sink writes each format through.
#pragma once

#include <millrace/stage/setup.hpp>
#include <millrace/stage/timebase.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

/// Each of these three says whether a header that was written for timebase `before` is wrong for frames with timebase
/// `after`. It is not wrong if a live source has merely found out what was unknown.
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

/// The factor by which a file's bins are wider than the planned stream's, after a change of rate.
inline double bin_stretch(double planned_rate, const Stream& contents) {
  return planned_rate > 0 && contents.frame_rate > 0 ? contents.frame_rate / planned_rate : 1;
}

/// A file's contents, with scales in hertz and seconds that are true at its own rate.
inline Stream with_stretched_axes(double planned_rate, Stream contents) {
  const double stretch = bin_stretch(planned_rate, contents);
  for (Axis& axis : contents.axes) {
    for (double* field : {&axis.scale.origin, &axis.scale.step, &axis.scale.period}) {
      if (axis.scale.unit == MR_UNIT_HERTZ) *field *= stretch;
      if (axis.scale.unit == MR_UNIT_SECONDS) *field /= stretch;
    }
  }
  return contents;
}

/// The parameters of file_sink that only some formats take.
struct WriterParams {
  std::optional<std::string> dataset;
  std::optional<Dtype> dtype;
  std::optional<std::int64_t> payload_bytes;
  /// Not a parameter: the ending of the file's name, in lower case and without the dot.
  std::string extension;
};

class RecordWriter;

/// Turns a stream into the bytes of one format. This base class writes raw samples.
class FormatWriter {
 public:
  virtual ~FormatWriter() = default;

  virtual void start(Start& /*start*/) {}
  /// Called before a file's header is made, with its first frame's index in true time from the stream's start.
  virtual void note_first_frame(double /*index*/) {}
  /// The bytes that a file starts with. `contents` has the time, rate and frequency of the file's first frame, and its
  /// count of frames, which may be MR_UNKNOWN. None of these changes the header's length, except in text.
  virtual std::string header(const Stream& /*contents*/) const { return {}; }
  /// The start of the header, at least up to the last byte that the count of frames can change.
  virtual std::string counted_part(const Stream& contents) const { return header(contents); }
  /// Whether the header is wrong unless it has the true count of frames.
  virtual bool needs_count() const { return false; }
  /// Whether the header has MR_UNKNOWN for a count until the file is complete. That suits a format whose readers take a
  /// file that is shorter than it claims, and not one that is longer.
  virtual bool counts_at_end() const { return false; }
  /// The bytes that follow a file's frames.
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
  /// Encodes whole frames, of which the first is at `position`. The result is valid until the next call.
  virtual std::string_view encode(std::string_view frames, std::int64_t /*position*/, const Timebase& /*timebase*/) {
    return frames;
  }
  /// Itself, if it writes records.
  virtual RecordWriter* records() { return nullptr; }
  /// The bytes that a frame, or else a record, takes in a file.
  virtual std::int64_t stored_bytes(const Stream& contents) const { return contents.frame_bytes(); }
};

/// Frames that have one timebase, and the marks of the block that they are in.
struct TimedFrames {
  std::string_view frames;
  std::int64_t position;
  const Timebase& timebase;
  std::span<const mr_mark* const> marks;
};

/// Writes a format that stores a fixed number of frames in each record, with their time and their gaps, as VDIF does in
/// packets. Files are made of whole records, and the counts that `header` is given are of records.
class RecordWriter : public FormatWriter {
 public:
  struct Encoded {
    std::string_view records;  ///< Valid until the next call.
    std::int64_t frames_taken = 0;
  };

  RecordWriter* records() final { return this; }

  virtual std::int64_t frames_per_record() const { return 1; }
  /// Takes frames from the start of the run, until it has made `most` records. `in_file` records come before those.
  virtual Encoded encode_records(const TimedFrames& run, std::int64_t in_file, std::int64_t most) = 0;
  /// Whether it has begun a record, which waits for more frames.
  virtual bool has_open_record() const { return false; }
  /// Completes that record without them.
  virtual std::string_view close_record() { return {}; }
};

}  // namespace millrace
