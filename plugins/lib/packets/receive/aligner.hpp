// Lines several senders up with each other, and decides what a long gap or a restart does to the stream.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/receive/far_senders.hpp"
#include "lib/packets/receive/raw_writer.hpp"
#include "lib/packets/receive/slow_senders.hpp"
#include "lib/packets/receive/timeouts.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {

/// Gives each suspended Sequencer its position: the byte at which its held packets belong. A sender waits for one at
/// the start, after a long gap, after a restart, and when the stream has gone on without it. The leader is the aligned
/// sender that has got furthest.
///
/// - If its count or time puts it where it can keep step with the leader, it joins at once. That is no further ahead
///   than the window and its socket hold, and not behind unless it is catching up.
/// - Otherwise it is far, and FarSenders decides. One that goes on unaligned is aligned again as soon as its count or
///   time allows.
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
  std::optional<std::int64_t> first_break() const { return starter_.first_break(); }

 private:
  void update_raw(bool is_ending);
  void confirm_lone_packets(bool is_ending);
  void limit_skew(SenderState& sender);
  bool suspend_to_realign();
  bool fill_short_gaps();
  std::optional<std::int64_t> place_to_join(SenderState& sender, const Sequencer& leader, bool is_ending);
  bool position_waiting_senders(bool is_ending, Clock::time_point now);

  const ReaderThreads& readers_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  TimeMarker& time_marker_;
  bool is_live_;
  std::chrono::duration<double> latency_;
  SenderSet senders_;
  SenderStarter starter_;
  FarSenders far_senders_;
  SlowSenders slow_senders_;
  Timeouts timeouts_;
  RawWriter* raw_;  ///< With `protocol: raw`, this is the only writer, and `senders_` is empty.
  bool has_raw_begun_ = false;
};

}  // namespace millrace
