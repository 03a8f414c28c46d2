// One file that file_sink is writing.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string_view>

#include "lib/formats/format_writer.hpp"
#include "lib/io/file.hpp"

namespace millrace {

/// One file being written, whose header is kept true to the frames in it.
class OutputFile {
 public:
  /// `contents.frames` is how many frames are expected, which a header that cannot be rewritten has to claim.
  OutputFile(File file, FormatWriter& writer, Stream contents);

  /// Gives the header the time, rate and frequency of `contents`. Call it before the first frame is written.
  void set_first_frame(const Stream& contents);
  /// How many bytes of `data` fit: whole frames only, at most `frames` of them, and without the file growing past
  /// `most_bytes`. An empty file takes at least one frame.
  std::size_t bytes_that_fit(std::string_view data, std::int64_t frames, std::int64_t most_bytes) const;
  /// Appends whole frames that the writer has encoded.
  void write(std::string_view data, const Host& host);
  /// Rewrites the header with the count of frames so far, if the file can seek.
  void refresh_header();
  /// Throws if the file has been deleted, which writing to it does not show.
  void check_not_deleted() const;
  /// Counts frames that other ranks have written into the file already. At the end, what lies beyond them is cut off.
  void adopt(std::int64_t frames);
  /// Completes the header and the trailer, and returns the file for the caller to close.
  File end();

  const File& file() const { return file_; }

  std::int64_t frames() const { return frames_; }
  std::int64_t bytes() const { return header_bytes_ + data_bytes_; }

 private:
  void begin();
  void trim();

  File file_;
  FormatWriter& writer_;
  Stream contents_;      ///< The stream, with the count of frames that the header claims.
  std::int64_t origin_;  ///< Where our output starts; -1 if it cannot be rewritten.
  bool had_name_;
  bool has_begun_ = false;
  bool has_adopted_ = false;
  std::int64_t header_bytes_;
  std::int64_t data_bytes_ = 0;   ///< The bytes of whole frames written.
  std::int64_t stray_bytes_ = 0;  ///< The part of a frame that a failed write has left.
  std::int64_t frames_ = 0;
};

}  // namespace millrace
