// Turns a stream's gaps and annotations into the annotations of a SigMF recording.
#pragma once

#include <map>
#include <millrace/stage/stream.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "lib/formats/sigmf/capture_fields.hpp"
#include "lib/formats/sigmf/entry_log.hpp"

namespace millrace {

/// One entry of a SigMF file's "annotations".
struct SigmfAnnotation {
  std::int64_t first, end;       ///< Frames, counted from the start of the recording.
  std::string fields;            ///< Its other fields as JSON, with a comma in front of each.
  bool has_count = true;         ///< An annotation with no count lasts to the end of its capture.
  bool is_recorded_gap = false;  ///< It came with the stream and describes a gap, so we add none of our own for that.
};

/// Collects the annotations of one recording, in order of their first frames. Frames count from the recording's start.
class SigmfAnnotationWriter {
 public:
  explicit SigmfAnnotationWriter(std::int64_t channels) : channels_(channels) {}

  /// Adds an annotation mark that starts at frame `first`.
  void add_annotation(const mr_mark& mark, std::int64_t first);
  /// Annotates frames [first, end) of a gap mark. If they continue the latest gap, its annotations are extended.
  void add_gap(const mr_mark& gap, std::int64_t first, std::int64_t end);
  /// Adds a gap mark of no frames, which says that samples were left out before this frame.
  void add_skip(const mr_mark& gap, std::int64_t frame);

  /// The writer for the recording that follows one of this many frames. It starts with the annotations that run on.
  SigmfAnnotationWriter continued_after(std::int64_t frames) const;

  /// What the annotations that stand for captures have said. It runs on into the next recording too.
  CaptureFields& capture_fields() { return capture_fields_; }
  /// Moves to the log those that have ended within this many frames, and that it takes.
  void move_ended(std::int64_t frames, EntryLog& log);
  /// The others, cut to a recording of this many frames.
  EntryLog entries(std::int64_t frames) const;
  /// The names of the SigMF extensions that the annotations use.
  const std::set<std::string>& extensions() const { return extensions_; }

  /// How many it has not moved.
  std::size_t size() const { return annotations_.size(); }
  std::int64_t field_bytes() const { return field_bytes_; }
  /// The furthest end of any annotation.
  std::int64_t end() const { return end_; }
  /// Whether anything has been added since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  void append(SigmfAnnotation annotation);
  SigmfAnnotation parse(const mr_mark& mark, std::int64_t first);

  std::int64_t channels_;
  std::vector<SigmfAnnotation> annotations_;
  std::set<std::string> extensions_;
  CaptureFields capture_fields_;
  std::map<std::string, std::size_t> latest_gap_;  ///< The indices of the latest gap's annotations, by their fields.
  std::int64_t end_ = 0;
  std::int64_t recorded_gaps_end_ = 0;  ///< Gaps before this frame are described by annotations of the stream.
  std::int64_t field_bytes_ = 0;
  bool changed_ = false;
};

}  // namespace millrace
