// Decides what becomes of senders that cannot join the others: they wait, take over, or go on unaligned.
#pragma once

#include "lib/packets/receive/sender_starter.hpp"

namespace millrace {

/// A far sender waits for the others to show the same gap or restart: for up to 1 s, but not until its socket
/// overflows, nor once its place is needed for the window to move. Only if its packets may belong after the others' is
/// it filled in instead. Then one of these follows:
///
/// - The others have stopped, or are fewer. The far senders carry the stream on. After a gap of known length they
///   resume, and the frames that all have missed are left out, or filled up to `max_gap`. After a restart they start a
///   new capture, in line with any that restarted up to 1 s before.
/// - The others go on. The far senders go on beside them from where they arrived, unaligned: their samples are kept,
///   and marked as flawed.
///
/// Threads: only the source's thread calls it, between rounds.
class FarSenders {
 public:
  FarSenders(SenderSet& senders, SenderStarter& starter, const ReaderThreads& readers)
      : senders_(senders), starter_(starter), readers_(readers), is_live_(readers.reader(0).is_live()) {}

  /// False if they go on waiting.
  bool position(const Senders& far, bool is_ending, Clock::time_point now);

 private:
  bool make_way(SenderState& sender);
  bool has_restarted_before(const SenderState& other, const SenderState& waiting) const;
  bool is_wait_over(const Senders& far, Clock::time_point now) const;
  Senders choose_successors(const Senders& far);
  bool have_others_stopped(const Senders& successors, bool is_ending, Clock::time_point now) const;

  SenderSet& senders_;
  SenderStarter& starter_;
  const ReaderThreads& readers_;
  bool is_live_;
  bool has_begun_ = false;
};

}  // namespace millrace
