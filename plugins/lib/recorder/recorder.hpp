// Writes a stream to file_sink's files: rolls them over, starts a new one at a retune or a jump in time, and fills
// dropped frames.
#pragma once

#include <chrono>
#include <memory>
#include <millrace/stage/block.hpp>
#include <optional>

#include "lib/formats/sigmf/sigmf_meta_writer.hpp"
#include "lib/recorder/event_annotator.hpp"
#include "lib/recorder/file_sequence.hpp"
#include "lib/recorder/open_files.hpp"
#include "lib/recorder/rank_mark_log.hpp"

namespace millrace {

/// Writes a stream from its start. It keeps each file's header true, and opens the next file when it is time to roll
/// over, or when the header would be wrong for the frames that follow. Calls must not overlap.
class Recorder {
 public:
  /// The earlier output must have been cleared from `files`. A `draft` is used as the first file, and has the frames in
  /// it already.
  Recorder(const RecorderSettings& settings, FileSequence& files, const Host& host, std::optional<File> draft = {});

  void write(const CpuBlock& block);
  /// Writes frames that the writer has encoded already.
  void copy(const MarkedFrames& marked, std::string_view encoded);
  /// Accounts for frames that are in the draft already.
  void adopt(const MarkedFrames& marked);
  void finish();

 private:
  using Clock = std::chrono::steady_clock;
  using Marks = std::span<const mr_mark* const>;

  template <class Write>
  void for_each_run(const MarkedFrames& marked, Write write);
  void begin_run(std::int64_t position, bool follows_capture);
  std::optional<std::int64_t> frames_to_fill(std::int64_t position) const;
  void fill_before(std::int64_t position, std::int64_t frames);
  void note_first_frame(std::int64_t position);
  void encode_and_store(const CpuBlock& block, std::int64_t first, std::int64_t end);
  void encode_and_store_records(const CpuBlock& block, std::int64_t first, std::int64_t end);
  void store_records(std::string_view records);
  bool has_open_record() const { return records_ != nullptr && records_->has_open_record(); }
  void store(std::string_view encoded, std::int64_t position, Marks marks);
  void start_continuation_file(std::int64_t position, const std::string& reason);
  void roll(std::int64_t position);
  void open_next(std::int64_t position, std::optional<File> draft = {});
  Stream stream_from(std::int64_t position) const;
  void find_roll_period(std::int64_t position);
  void refresh();
  void close();
  void complete();

  const RecorderSettings& settings_;
  FileSequence& files_;
  Host host_;
  RecordWriter* records_;  ///< The writer, if it writes records.
  Timebase timebase_;
  bool has_new_timebase_ = false;  ///< No frame has been written with it yet.
  Timebase file_timebase_;         ///< The timebase that the open file's header is true for.
  double file_first_index_ = 0;    ///< The number of the file's first frame, counting frames that were left out.
  std::shared_ptr<SigmfMetaWriter> meta_;
  SigmfAnnotationWriter carried_;  ///< The annotations that run on from one file into the next.
  std::optional<EventAnnotator> annotator_;
  OutputFile* file_ = nullptr;  ///< The newest, until it is closed.
  std::int64_t continuations_ = 0;
  std::int64_t roll_period_ = 0;      ///< Which span of roll_time the file is in.
  std::int64_t roll_period_end_ = 0;  ///< The frame at which that span ends.
  Clock::time_point refreshed_;
  std::int64_t frames_stored_ = 0;  ///< Or records, here and in the next.
  std::int64_t frames_taken_ = 0;   ///< Those of blocks that have returned, which the report counts as written.
  OpenFiles open_files_;
};

}  // namespace millrace
