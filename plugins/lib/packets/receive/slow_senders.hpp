// Finds the senders that fall behind little by little, and keeps them from holding up the others.
#pragma once

#include "lib/packets/receive/sender_starter.hpp"

namespace millrace {

/// A sender is slow if its packets go on arriving while it is more than half a window behind the others. That sets it
/// apart from one that was in step until it fell silent, whose packets may only be delayed. Before another's socket
/// overflows for its sake, a slow sender is moved up to the others, and goes on unaligned.
///
/// Threads: only the source's thread calls it, between rounds.
class SlowSenders {
 public:
  SlowSenders(SenderSet& senders, SenderStarter& starter, const ReaderThreads& readers)
      : senders_(senders), starter_(starter), readers_(readers) {}

  void update();

 private:
  bool sends_from_behind(SenderState& sender, const SenderState& front, std::int64_t lag) const;
  void move_up(SenderState& sender, const SenderState& front);

  SenderSet& senders_;
  SenderStarter& starter_;
  const ReaderThreads& readers_;
};

}  // namespace millrace
