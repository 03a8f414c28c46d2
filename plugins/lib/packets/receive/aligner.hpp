// Lines several senders up with each other.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/receive/raw_writer.hpp"
#include "lib/packets/receive/reader_threads.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {

/// Between rounds, keeps the planes in step: says where each sequence starts, and when to stop waiting for packets.
class Aligner {
 public:
  Aligner(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
          TimeMarker& time_marker, Start& start);

  /// True if it started a sequence, so that another round can get further.
  bool update(bool is_ending);
  /// No more packets will come. If `evenly`, planes are filled to the end of the longest. True once all is in place.
  bool finish(bool evenly);
  std::int64_t unplaced_bytes() const;
  /// The frame at which a sender first started again, or jumped.
  std::optional<std::int64_t> first_break() const { return first_break_; }

 private:
  struct Sender {
    Sequencer* plane;
    std::size_t reader;
    bool shares_reader;
    std::int64_t holes_end = 0;  ///< Holes before this byte have been open since `holes_since`.
    Clock::time_point holes_since{};
    std::int64_t progress = 0;
    Clock::time_point heard{};  ///< When it last had a packet, or was not behind.
    bool is_silent = false;
    std::optional<Clock::time_point> doubted_since{};
  };

  bool is(const Sender& sender, DatagramReader::State state) const { return readers_.state(sender.reader) == state; }
  bool answer_calls(bool is_ending, Clock::time_point now);
  void update_raw(bool is_ending);
  void confirm_lone_packets(bool is_ending);
  bool fill_short_gaps();
  bool has_outlasted(const std::vector<Sequencer*>& callers, const Sequencer& leader) const;
  void note_break(std::int64_t byte);
  void resume_together(const std::vector<Sequencer*>& callers);
  void start_together(std::vector<Sequencer*> callers);
  std::optional<std::int64_t> place_beside(const Sequencer& caller, const Sequencer& leader) const;
  void join(Sequencer& caller, const Sequencer& leader);
  void expire_trial(Sender& sender, Clock::time_point now);
  void expire(Sender& sender, std::int64_t furthest, Clock::time_point now);
  void unblock();
  /// How far apart senders may be, and still be lined up.
  std::int64_t reach() const { return std::max(policy_.max_gap_bytes, window_.end - window_.begin); }
  std::int64_t end_byte() const;
  std::int64_t next_frame_byte() const;

  const ReaderThreads& readers_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  TimeMarker& time_marker_;
  Host host_;
  Counter resyncs_;
  bool is_live_;
  std::chrono::duration<double> latency_;
  std::vector<Sender> senders_;
  RawWriter* raw_ = nullptr;  ///< If there is one, there is no other plane.
  std::optional<Clock::time_point> called_;
  std::int64_t usual_size_ = 1;
  std::optional<std::int64_t> first_break_;
  bool has_begun_ = false;
  bool has_warned_ = false;
};

}  // namespace millrace
