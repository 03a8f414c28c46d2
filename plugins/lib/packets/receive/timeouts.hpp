// Decides when to stop waiting for a missing packet or a silent sender.
#pragma once

#include <span>

#include "lib/packets/receive/reader_threads.hpp"
#include "lib/packets/receive/sender_state.hpp"

namespace millrace {

/// A sender with no packet for less than this may only have been descheduled, so it is never taken for silent.
constexpr std::chrono::milliseconds min_silence{20};

/// It runs between rounds. `usual_size` is the payload that is assumed for a sender that has sent nothing yet.
class Timeouts {
 public:
  Timeouts(const ReaderThreads& readers, const ReceiveWindow& window, std::chrono::duration<double> latency)
      : readers_(readers), window_(window), latency_(latency) {}

  /// Ends a sender's time check if its packets come too slowly to complete it.
  void expire_time_check(SenderState& sender, Clock::time_point now) const;
  /// Gives up holes that are overdue, and fills in for senders that are silent.
  void expire(std::span<SenderState> senders, std::int64_t usual_size, Clock::time_point now);
  /// Gives up the holes that keep a full window from moving, if their packets could come only through a blocked reader.
  void unblock(std::span<SenderState> senders, std::int64_t usual_size) const;

 private:
  bool is_idle(const SenderState& sender) const;
  bool is_silence_over_limit(std::chrono::duration<double> silence) const;

  const ReaderThreads& readers_;
  const ReceiveWindow& window_;
  std::chrono::duration<double> latency_;
  /// How far the senders had come at `recent_time_`, and a quarter of the latency before that.
  std::int64_t recent_end_ = 0, overdue_end_ = 0;
  Clock::time_point recent_time_{};
};

}  // namespace millrace
