// Sets waiting senders going, and marks what that does to the stream.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/receive/sender_set.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {

/// Carries out what the Aligner and FarSenders decide: gives senders their positions, marks new captures and frames
/// that are left out, and marks and logs which senders are unaligned.
///
/// Threads: only the source's thread calls it, between rounds.
class SenderStarter {
 public:
  SenderStarter(SenderSet& senders, const ReceiveWindow& window, const ReceivePolicy& policy, TimeMarker& time_marker,
                Start& start);

  void start_together(Senders senders);
  void resume_together(const Senders& senders);
  void start_unaligned(SenderState& sender, std::int64_t byte);
  static void start_at(SenderState& sender, std::int64_t byte, std::optional<std::int64_t> start = {});
  void set_alignment(SenderState& sender, Alignment alignment, std::int64_t byte);

  void count_resyncs(std::int64_t count) { resyncs_.add(count); }
  void note_break(std::int64_t byte);
  /// The frame at which a sender first started again, or jumped.
  std::optional<std::int64_t> first_break() const { return first_break_; }

 private:
  bool leads_to(const SenderState& sender, const Packet& later) const;
  std::int64_t phase_of(const SenderState& sender) const;

  SenderSet& senders_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  TimeMarker& time_marker_;
  Host host_;
  Counter resyncs_;
  std::optional<std::int64_t> first_break_;
  bool has_warned_ = false;
};

}  // namespace millrace
