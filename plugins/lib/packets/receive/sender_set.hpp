// All the senders of a source: how far each has got, and who waits for whom.
#pragma once

#include "lib/packets/receive/reader_threads.hpp"
#include "lib/packets/receive/sender_state.hpp"

namespace millrace {

/// How long a sender waits for the others to start, or to show the same gap or restart.
constexpr std::chrono::seconds max_sender_wait{1};

using Senders = std::vector<SenderState*>;

/// Threads: only the source's thread uses it, between rounds.
class SenderSet {
 public:
  SenderSet(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
            std::chrono::duration<double> latency);

  auto begin() { return senders_.begin(); }
  auto end() { return senders_.end(); }
  auto begin() const { return senders_.begin(); }
  auto end() const { return senders_.end(); }
  bool empty() const { return senders_.empty(); }
  std::size_t size() const { return senders_.size(); }

  /// The aligned sender that has got furthest, if any is running.
  const Sequencer* find_leader() const;
  Senders largest_group(const Senders& senders) const;

  bool has_enough_packets(const SenderState& sender, Clock::time_point now) const;
  bool blocks_reader_of(const SenderState& other) const;
  bool has_older_packets(const SenderState& other, const SenderState& waiting) const;
  bool is_blocked(const SenderState& sender) const;
  bool holds_up_others(const SenderState& sender) const;
  bool runs_beside_others(const SenderState& sender) const;
  void note_arrival(SenderState& sender) const;

  bool can_join(const SenderState& sender, const Sequencer& leader, std::int64_t byte) const;
  bool has_caught_up(const SenderState& sender, const Sequencer& leader, std::int64_t end, std::int64_t lag) const;

  /// How far ahead of the others a sender can stay: the window and its socket must hold the difference.
  std::int64_t max_lead() const { return std::clamp(socket_lead_, window_.end - window_.begin, reach()); }
  /// Counts that are further apart than this say nothing of each other.
  std::int64_t reach() const { return std::max(policy_.max_gap_bytes, window_.end - window_.begin); }
  /// How far ahead of the others a sender may be placed without keeping a reader that they share from reading on.
  std::int64_t shared_lead() const { return (window_.end - window_.begin) / 2; }
  /// A sender that is no further than this behind its place loses those packets, and stays in line.
  std::int64_t near_bytes(const SenderState& sender) const;
  /// About how much of a sender's samples is in its socket.
  std::int64_t unread_bytes(const SenderState& sender) const;
  /// The end of the plane that has got furthest.
  std::int64_t end_byte() const;
  /// The first byte at or after this one that starts a frame.
  std::int64_t frame_byte_from(std::int64_t byte) const;
  std::int64_t next_frame_byte() const { return frame_byte_from(end_byte()); }
  /// The payload that is assumed for a sender that has sent nothing yet.
  std::int64_t usual_size() const { return usual_size_; }
  void set_usual_size(std::int64_t bytes) { usual_size_ = bytes; }

 private:
  std::int64_t senders_per_reader() const { return window_.planes / static_cast<std::int64_t>(readers_.size()); }

  const ReaderThreads& readers_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  bool is_live_;
  std::chrono::duration<double> latency_;
  std::vector<SenderState> senders_;
  std::int64_t socket_lead_ = 0;
  std::int64_t usual_size_ = 1;
};

}  // namespace millrace
