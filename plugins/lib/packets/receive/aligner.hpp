// Lines several senders up with each other, and decides what a long gap or a restart does to the stream.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/receive/raw_writer.hpp"
#include "lib/packets/receive/timeouts.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {

/// Gives each suspended Sequencer its position: the byte at which its held packets belong. A sender waits for one at
/// the start, after a gap longer than `max_gap`, and after a restart. The leader is the aligned sender that has got
/// furthest.
///
/// - If its count or time puts it within reach of the leader, it joins at once.
/// - Otherwise it is far, and waits for the others to show the same gap or restart: for up to 1 s, but not until its
///   socket overflows, nor once its place is needed for the window to move. Only if its packets may belong after the
///   others' is it filled in instead. Then one of these follows:
///   - The others have stopped, or are fewer. The far senders carry the stream on. After a gap of known length they
///     resume, and the frames that all have missed are left out. After a restart they start a new capture, in line with
///     any that restarted up to 1 s before.
///   - The others go on. The far senders go on beside them from where they arrived, unaligned: their samples are kept,
///     and marked as flawed. One is aligned again as soon as its count or time allows.
///
/// Threads: only the source's thread calls it, between rounds.
class Aligner {
 public:
  Aligner(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
          TimeMarker& time_marker, Start& start);

  /// Gives out positions, and applies the time-outs. True if a sender got a position, so that another round can get
  /// further.
  bool update(bool is_ending);
  /// No more packets will come. If `evenly`, planes are filled to the end of the longest. True once all is in place.
  bool finish(bool evenly);
  /// Called at the end of the run, to correct the count of lost packets.
  void close();

  /// Whether the stream goes on without all of this reader's senders.
  bool is_silent(std::size_t reader) const;
  std::int64_t unplaced_bytes() const;
  /// The frame at which a sender first started again, or jumped.
  std::optional<std::int64_t> first_break() const { return first_break_; }

 private:
  using Senders = std::vector<SenderState*>;

  void update_raw(bool is_ending);
  void confirm_lone_packets(bool is_ending);
  void suspend_to_realign();
  bool fill_short_gaps();
  bool position_waiting_senders(bool is_ending, Clock::time_point now);
  bool position_far_senders(const Senders& far, bool is_ending, Clock::time_point now);
  bool make_way(SenderState& sender);
  void note_arrival(SenderState& sender) const;

  // The evidence for those decisions.
  const Sequencer* find_leader() const;
  std::optional<std::int64_t> position_beside(const SenderState& sender, const Sequencer& leader) const;
  bool has_enough_packets(const SenderState& sender, Clock::time_point now) const;
  bool blocks_reader_of(const SenderState& other) const;
  bool has_older_packets(const SenderState& other, const SenderState& waiting) const;
  bool is_blocked(const SenderState& sender) const;
  bool holds_up_others(const SenderState& sender) const;
  bool runs_beside_others(const SenderState& sender) const;
  bool has_restarted_before(const SenderState& other, const SenderState& waiting) const;
  bool is_wait_over(const Senders& far, Clock::time_point now) const;
  Senders choose_successors(const Senders& far);
  bool have_others_stopped(const Senders& successors, bool is_ending, Clock::time_point now) const;
  Senders largest_group(const Senders& senders) const;

  // Their outcomes.
  void start_together(Senders senders);
  void resume_together(const Senders& senders);
  void start_unaligned(SenderState& sender, std::int64_t byte);
  static void start_at(SenderState& sender, std::int64_t byte, std::optional<std::int64_t> start = {});
  void set_alignment(SenderState& sender, Alignment alignment, std::int64_t byte);
  void note_break(std::int64_t byte);

  /// How far apart senders may be, and still be lined up.
  std::int64_t reach() const { return std::max(policy_.max_gap_bytes, window_.end - window_.begin); }
  /// How far ahead of the others a sender may be placed without keeping a reader that they share from reading on.
  std::int64_t shared_lead() const { return (window_.end - window_.begin) / 2; }
  /// The end of the plane that has got furthest.
  std::int64_t end_byte() const;
  /// The first byte at or after this one that starts a frame.
  std::int64_t frame_byte_from(std::int64_t byte) const;
  std::int64_t next_frame_byte() const { return frame_byte_from(end_byte()); }

  const ReaderThreads& readers_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  TimeMarker& time_marker_;
  Host host_;
  Counter resyncs_;
  bool is_live_;
  std::chrono::duration<double> latency_;
  Timeouts timeouts_;
  std::vector<SenderState> senders_;
  RawWriter* raw_ = nullptr;     ///< With `protocol: raw`, this is the only writer, and `senders_` is empty.
  std::int64_t usual_size_ = 1;  ///< The payload that is assumed for a sender that has sent nothing yet.
  std::optional<std::int64_t> first_break_;
  bool has_begun_ = false;
  bool has_warned_ = false;
};

}  // namespace millrace
