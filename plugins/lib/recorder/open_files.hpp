// The files that file_sink has begun and not yet finished.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "lib/io/file_syncer.hpp"
#include "lib/recorder/file_sequence.hpp"
#include "lib/recorder/output_file.hpp"
#include "lib/recorder/recorder_settings.hpp"
#include "lib/recorder/write_queue.hpp"

namespace millrace {

/// Takes each file from its opening to the disk. With several folders, earlier files are still being written when the
/// next is opened. Only the oldest has its name. The others are hidden drafts, each of which is named once the file
/// before it is whole, so the files that can be seen are a first part of the stream at every moment.
///
/// Threads: calls must not overlap. The queue's threads only append; all else is done in these calls.
class OpenFiles {
 public:
  OpenFiles(const RecorderSettings& settings, FileSequence& names, const Host& host);

  /// Moves on to the next name, and waits until its file may be opened.
  void advance();
  /// Opens that file, unless it is given. The result is valid until `close`.
  OutputFile& open(const Stream& contents, std::optional<File> given);
  /// Adds whole frames to the newest file. They must stay where they are until `release` has been called.
  void write(std::string_view data);
  /// Waits until the data that `write` was given is no longer needed, even if it then throws.
  void release();
  /// Waits while frames that were given half a second ago are in no named file, so that a kill loses no more than
  /// that however slow a disk becomes. `frames` is how many have been given by now.
  void limit_lag(std::int64_t frames);
  /// No more frames follow in the newest file.
  void close();
  /// Brings the header up to date, and has the data synced if that is due.
  void refresh();
  /// Completes all files, which must have been closed, and starts syncing them. After a failure, it completes those up
  /// to the first that lacks something.
  void complete();
  /// Waits until all are synced, and removes the drafts that are left.
  void finish();

  /// That of the newest file's folder.
  FileSyncer& syncer() { return syncers_[names_.folder()]; }
  /// The frames in the files that are complete.
  std::int64_t frames_kept() const { return frames_kept_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// By this time, that many frames had been given.
  struct Arrival {
    Clock::time_point time;
    std::int64_t frames;
  };

  struct Entry {
    std::unique_ptr<OutputFile> file;
    std::string path;
    int folder;
    int writer;  ///< Of the queue.
    bool is_draft;
    std::int64_t synced_bytes = 0;
  };

  bool lags();
  void attend(WriteQueue::Event event);
  void complete_written();
  void complete_oldest();
  void end(const Entry& entry);

  const RecorderSettings& settings_;
  FileSequence& names_;
  Host host_;
  int writers_;
  std::int64_t opened_ = 0;         ///< How many files.
  std::deque<FileSyncer> syncers_;  ///< For each folder, so that the disks work side by side.
  std::optional<File> next_draft_;
  std::deque<Entry> entries_;
  std::int64_t frames_kept_ = 0;
  std::deque<Arrival> arrivals_;  ///< Those that are not all in named files yet.
  // The threads of these two use the entries, so they end first.
  std::deque<DirectWriter> direct_;
  std::optional<WriteQueue> queue_;
};

}  // namespace millrace
