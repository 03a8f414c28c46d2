// Writes a SigMF recording's .sigmf-meta file: its global fields, captures and annotations.
#pragma once

#include <chrono>
#include <memory>
#include <millrace/stage/timebase.hpp>
#include <set>
#include <span>

#include "lib/formats/sideband_converter.hpp"
#include "lib/formats/sigmf/event_annotation.hpp"
#include "lib/formats/sigmf/sample_times.hpp"
#include "lib/formats/sigmf/sigmf_annotation_writer.hpp"
#include "lib/io/atomic_file.hpp"

namespace millrace {

class SigmfDescription;

/// The metadata file of a SigMF recording that is being written, kept up to date with the stream's marks.
/// Calls must not overlap. The recorder hands it to the FileSyncer's thread for the last one, `end`.
class SigmfMetaWriter {
 public:
  /// The recording starts at frame `position` of the stream, where `timebase` holds. `annotations` has those that run
  /// on from the recording before.
  SigmfMetaWriter(AtomicFile file, Stream stream, const Timebase& timebase, std::int64_t position,
                  SigmfAnnotationWriter annotations);

  /// Records the marks that lie on frames [first, end) of the stream. Each call's frames follow the last call's.
  void add_marks(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end);
  /// The annotations that run on past the frames so far, for the next recording.
  SigmfAnnotationWriter unfinished() const { return annotations_.continued_after(contents_.frames); }
  /// Whether its frames so far go on past a time, in seconds since the stream's start.
  bool has_reached(double seconds) const { return times_.frame_from(seconds) < contents_.frames; }
  double end_s() const { return times_.seconds_of(contents_.frames); }
  bool has_frames_of(const TimedAnnotation& event) const;
  /// Annotates the frames that it has of an event, later ones too. False if the file would then be too large to read.
  bool add_event(const TimedAnnotation& event);
  /// Moves entries that can no longer change out of memory. No event before this time is still to be added.
  void set_aside(double settled_s);
  /// The most memory that it takes, roughly.
  std::int64_t bytes() const;
  /// Whether a new recording should start, since more metadata would pass the reader's limits.
  bool is_full() const;
  /// Whether it is time to call `refresh`. The larger the file, the less often it is rewritten.
  bool is_due() const { return std::chrono::steady_clock::now() >= due_; }
  /// Rewrites the file, if anything has changed.
  void refresh();
  const File& file() { return file_.file(); }
  /// Writes the last version, and returns the file for the caller to close.
  File end();
  bool has_changed() const { return changed_; }
  /// After `end`, goes on with the same file opened anew.
  void reopen(File file) { file_.reopen(std::move(file)); }

 private:
  void add_capture(const Timebase& timebase, std::int64_t position);
  void add_annotation(const mr_mark& mark);
  std::string further_capture_fields();
  std::size_t entries() const;
  std::int64_t text_bytes() const;
  std::pair<std::int64_t, std::int64_t> frames_of(const TimedAnnotation& event) const;
  SigmfEntry entry_of_event(const TimedAnnotation& event) const;
  std::string global_json() const;
  AtomicFile::Content content() const;

  AtomicFile file_;
  Stream contents_;  ///< The stream, with the rate of this recording and its frames so far.
  SidebandConverter band_;
  std::shared_ptr<const SigmfDescription> description_;
  Timebase timebase_;   ///< Of the latest capture.
  std::int64_t first_;  ///< The stream's frame at which the recording starts.
  EntryLog earlier_captures_, ended_annotations_, ended_events_;
  SigmfEntry capture_{0, ""};       ///< The latest, which another at the same frame replaces.
  std::size_t left_in_memory_ = 0;  ///< The annotations and events that `set_aside` could not move.
  std::set<std::string> capture_extensions_;
  SigmfAnnotationWriter annotations_;
  SampleTimes times_;
  std::vector<TimedAnnotation> events_;  ///< Those that are not set aside, in order of time.
  std::int64_t event_bytes_ = 0;
  std::int64_t event_values_ = 0;
  double events_end_s_ = -std::numeric_limits<double>::infinity();
  bool has_indices_ = false;  ///< Captures need core:global_index from here on.
  bool changed_ = true;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace millrace
