// One file that file_sink is writing.
#pragma once

#include <atomic>
#include <millrace/stage/setup.hpp>
#include <string_view>

#include "lib/formats/format_writer.hpp"
#include "lib/io/direct_writer.hpp"
#include "lib/io/file.hpp"

namespace millrace {

/// Counts the whole frames in encoded bytes, which may be cut anywhere.
///
/// Threads: one adds, and any may read `frames`.
class FrameCount {
 public:
  /// With `frame_bytes` as 0, each frame is a line of text.
  explicit FrameCount(std::int64_t frame_bytes) : frame_bytes_(frame_bytes) {}

  void add(std::string_view data);
  void add_frames(std::int64_t frames);

  std::int64_t frames() const { return frames_; }
  std::int64_t bytes() const { return bytes_; }
  /// Without the part of a frame at the end.
  std::int64_t whole_bytes() const { return whole_bytes_; }

 private:
  std::int64_t frame_bytes_;
  std::atomic<std::int64_t> frames_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t whole_bytes_ = 0;
};

/// One file being written, whose header is kept true to the frames in it. Frames are first accepted, and then written.
/// In a format that has records, those are what it counts as frames.
///
/// Threads: one may call `write` and `end_writing`, while the sink's own makes the other calls. `end` comes last.
class OutputFile {
 public:
  /// `contents.frames` is how many frames are expected, which a header that cannot be rewritten has to claim. Frames
  /// go through `direct`, unless that is null.
  OutputFile(File file, FormatWriter& writer, Stream contents, DirectWriter* direct);

  /// Gives the header the time, rate and frequency of `contents`. Call it before the first frame is accepted.
  void set_first_frame(const Stream& contents);
  /// How many bytes of `data` fit: whole frames only, at most `frames` of them, and without the file growing past
  /// `most_bytes`. An empty file takes at least one frame.
  std::size_t bytes_that_fit(std::string_view data, std::int64_t frames, std::int64_t most_bytes) const;
  /// Counts whole frames that the writer has encoded, which are to be written next.
  void accept(std::string_view data);
  /// Appends bytes that have been accepted.
  void write(std::string_view data, const Host& host);
  /// Waits until all that `write` was given is in the file.
  void end_writing();
  /// Rewrites the header with the count of frames so far, if the file can seek.
  void refresh_header();
  /// Throws if the file has been deleted, which writing to it does not show.
  void check_not_deleted() const;
  /// Counts frames that other ranks have written into the file already. At the end, what lies beyond them is cut off.
  void adopt(std::int64_t frames);
  /// Completes the header and the trailer, and returns the file for the caller to close.
  File end();

  const File& file() const { return file_; }

  /// These two count what has been accepted.
  std::int64_t frames() const { return accepted_.frames(); }
  std::int64_t bytes() const { return header_bytes_ + accepted_.bytes(); }
  std::int64_t frames_written() const { return written_.frames(); }
  bool has_ended_writing() const { return has_ended_writing_; }

 private:
  void begin();
  void write_count();
  void check_not_cut() const;
  std::int64_t frames_end() const { return origin_ + header_bytes_ + written_.whole_bytes(); }
  void trim();
  void seek_to_end() const;
  void write_through_cache(std::string_view data, const Host& host);

  File file_;
  FormatWriter& writer_;
  DirectWriter* direct_;
  Stream contents_;      ///< The stream, with the count of frames that the header claims.
  std::int64_t origin_;  ///< Where our output starts; -1 if it cannot be rewritten.
  bool had_name_;
  bool has_begun_ = false;
  bool has_adopted_ = false;
  bool is_direct_ = false;  ///< `direct_` has begun on this file.
  std::atomic<bool> has_ended_writing_ = false;
  std::int64_t header_bytes_;
  FrameCount accepted_;
  FrameCount written_;
};

}  // namespace millrace
