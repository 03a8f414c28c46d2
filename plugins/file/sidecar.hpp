#pragma once

#include <chrono>
#include <millrace/stage/stream.hpp>
#include <optional>
#include <span>
#include <vector>

#include "io/whole_file.hpp"

namespace millrace {

/// The metadata file of each SigMF recording that a sink writes, kept up to date with the stream's marks.
class Sidecar {
 public:
  /// Throws if SigMF cannot describe the stream.
  explicit Sidecar(const Stream& stream);

  /// For the recording that starts at this frame of the stream.
  void begin(WholeFile file, std::int64_t position);
  /// Those of the marks that lie on frames [first, end).
  void take(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end);
  /// The longer it has grown, the less often it is worth rewriting.
  bool is_due() const { return std::chrono::steady_clock::now() >= due_; }
  void refresh();
  /// Returns the file, to be closed.
  File end();

 private:
  void take_gap(std::int64_t first, std::int64_t frames);

  Stream latest_;  ///< With the frequency of the latest capture, and the time of frame `timed_frame_`.
  std::int64_t timed_frame_ = 0;

  std::optional<WholeFile> file_;
  Stream part_;
  std::int64_t first_ = 0;
  std::vector<mr_mark> marks_;
  bool changed_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace millrace
