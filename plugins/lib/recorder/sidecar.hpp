#pragma once

#include <chrono>
#include <map>
#include <span>

#include "lib/formats/sigmf_writer.hpp"
#include "lib/formats/usual_band.hpp"
#include "lib/io/whole_file.hpp"

namespace millrace {

/// The metadata file of a SigMF recording that is being written, kept up to date with the stream's marks.
class Sidecar {
 public:
  /// For a recording that starts at `position` of the stream, where `timebase` holds. `carried` is what the recording
  /// before it has left unfinished.
  Sidecar(WholeFile file, Stream stream, const Timebase& timebase, std::int64_t position, SigmfSegments carried = {});

  /// Those of the marks that lie on frames [first, end), which follow on from the last call's.
  void take(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end);
  /// What is left of the annotations that run on past the frames so far.
  SigmfSegments unfinished() const;
  /// With much more, it would take too much memory, and be over the reader's limits.
  bool is_full() const;
  /// The longer it has grown, the less often it is worth rewriting.
  bool is_due() const { return std::chrono::steady_clock::now() >= due_; }
  void refresh();
  const File& file() { return file_.file(); }
  /// Returns the file, to be closed.
  File end();

 private:
  void take_capture(const Timebase& timebase, std::int64_t position);
  void take_annotation(const mr_mark& mark);
  void take_gap(const mr_mark& gap, std::int64_t first, std::int64_t end);
  void annotate(SigmfSegment annotation);

  WholeFile file_;
  Stream part_;  ///< With the frames so far.
  UsualBand band_;
  std::int64_t first_;
  SigmfSegments segments_;
  std::map<std::string, std::size_t> latest_gaps_;  ///< The annotations of the latest gap, by their fields.
  std::int64_t annotated_to_ = 0;
  std::int64_t gaps_told_to_ = 0;  ///< By annotations that came with the stream.
  std::int64_t field_bytes_ = 0;
  bool has_indices_ = false;
  bool changed_ = true;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace millrace
