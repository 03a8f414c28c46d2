#pragma once

#include <millrace/stage/setup.hpp>
#include <string_view>

#include "lib/formats/format_writer.hpp"
#include "lib/io/file.hpp"

namespace millrace {

/// One file being written, whose header is kept true to the frames in it.
class OutputFile {
 public:
  /// `part.frames` is how many are expected, which a header that cannot be rewritten has to claim.
  OutputFile(File file, FormatWriter& writer, Stream contents);

  /// Before the first frame: the header gets the time, rate and frequency of `part`.
  void set_first_frame(const Stream& contents);
  /// How many bytes of `data` can follow, as at most `frames` whole ones and in a file of `most_bytes`. An empty file
  /// takes at least one frame.
  std::size_t bytes_that_fit(std::string_view data, std::int64_t frames, std::int64_t most_bytes) const;
  /// Whole frames, as the writer has encoded them.
  void write(std::string_view data, const Host& host);
  void refresh_header();
  /// Throws if the file has been deleted, which writing to it does not show.
  void check_not_deleted() const;
  /// This many more frames are in the file already. What lies beyond the last of them is cut off at the end.
  void adopt(std::int64_t frames);
  /// Returns the file, complete, to be closed.
  File end();

  const File& file() const { return file_; }

  std::int64_t frames() const { return frames_; }
  std::int64_t bytes() const { return header_bytes_ + data_bytes_; }

 private:
  void begin();
  void trim();

  File file_;
  FormatWriter& writer_;
  Stream contents_;      ///< With the frames that the header claims.
  std::int64_t origin_;  ///< Where our output starts; -1 if it cannot be rewritten.
  bool had_name_;
  bool has_begun_ = false;
  bool has_adopted_ = false;
  std::int64_t header_bytes_;
  std::int64_t data_bytes_ = 0;   ///< Of whole frames.
  std::int64_t stray_bytes_ = 0;  ///< The part of a frame that a failed write has left.
  std::int64_t frames_ = 0;
};

}  // namespace millrace
