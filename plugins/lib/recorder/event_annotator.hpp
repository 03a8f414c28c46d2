// Puts the events of file_sink's second input into the SigMF recordings that have their samples.
#pragma once

#include <deque>
#include <memory>
#include <millrace/stage/block.hpp>
#include <vector>

#include "lib/formats/sigmf/sigmf_meta_writer.hpp"
#include "lib/io/file_syncer.hpp"

namespace millrace {

/// An event may come before its samples, and then waits for them. It may also come long after them, as a long burst's
/// does, so a recording's metadata is kept until the events are settled beyond its end. Calls must not overlap.
class EventAnnotator {
 public:
  /// `unwritten` counts the events that are in no recording, or not in all that have their samples.
  EventAnnotator(const EventAnnotationMaker& maker, Counter unwritten, const Host& host);

  /// Takes the events of a block, before its samples are written.
  void take(const CpuBlock& block);
  /// Annotates the samples that are in the open recording by now.
  void annotate(SigmfMetaWriter& open);
  /// No event before this time is still to be put into the open recording.
  double settled_s() const;
  /// Keeps a recording that has all its samples, and whose file has that name.
  void keep(std::shared_ptr<SigmfMetaWriter> closed, std::string path);
  /// Brings the files of the kept recordings up to date if that is due, and has those closed that no event can reach.
  void release(FileSyncer& syncer);
  /// No more samples or events will come.
  void end();

 private:
  struct Event {
    TimedAnnotation annotation;
    bool is_written = false;
    bool has_missed = false;
    bool is_in_open = false;  ///< The open recording has it.
  };

  struct Kept {
    std::shared_ptr<SigmfMetaWriter> meta;
    std::string path;
    bool is_open = true;  ///< A process may have only so many files open.
  };

  void add_to(SigmfMetaWriter& meta, Event& event) const;
  void drop(const Event& event) const;
  void close_oldest(FileSyncer& syncer);

  const EventAnnotationMaker& maker_;
  Counter unwritten_;
  Host host_;
  std::deque<Event> ahead_;     ///< Those that no frame has been written of, as far as is known.
  std::vector<Event> running_;  ///< Those that have begun, and go on beyond the frames so far.
  std::deque<Kept> kept_;
  std::int64_t kept_bytes_ = 0;
  double settled_s_ = -std::numeric_limits<double>::infinity();
  double closed_until_s_ = settled_s_;  ///< Recordings up to this time were closed before they were settled.
};

}  // namespace millrace
