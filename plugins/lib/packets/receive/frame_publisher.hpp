// Passes received frames on to the pipeline, with their marks and counters.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/receive/demultiplexer.hpp"
#include "lib/packets/receive/gap_filler.hpp"
#include "lib/packets/receive/gap_marker.hpp"
#include "lib/packets/receive/receiver_config.hpp"
#include "lib/packets/receive/tuning_tracker.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {

/// Turns what was received in a round into frames, counters, marks and warnings. It runs between rounds.
class FramePublisher {
 public:
  FramePublisher(std::vector<Demultiplexer*> demuxes, const ReceiverConfig& config, TimeMarker& time_marker,
                 Start& start);

  /// Adds the round's counts to the report, and follows changes of tuning. Returns whether any datagram came.
  bool collect_counts();
  /// Makes the frames that all planes have filled ready to pass on, and returns their count. Only the `last` may end
  /// inside a tile.
  std::int64_t publish(bool last, std::optional<std::int64_t> first_break);
  bool must_fail() const { return fails_on_loss_ && has_lost_; }
  void count_unread(std::int64_t bytes) const { unread_.add(bytes); }

 private:
  void take_skips();
  void take_gap(const PayloadWriter& writer, const PlaneRange& gap, std::int64_t end);
  void take_flawed(std::int64_t plane, std::vector<PlaneRange>& ranges, std::int64_t end, bool is_unaligned);
  void post_gaps(std::int64_t end);
  void write_mask(std::int64_t plane, std::int64_t first, std::int64_t end, bool present) const;
  void shorten_tile(std::int64_t first, std::int64_t frames) const;

  std::vector<Demultiplexer*> demuxes_;
  std::vector<PayloadWriter*> writers_;
  const ReceiveWindow& window_;
  Dtype stored_;
  bool masked_;
  bool fails_on_loss_;
  std::uint32_t jump_;  ///< Why frames are left out.
  Host host_;
  TimeMarker& time_marker_;
  TuningTracker tuning_tracker_;
  GapFiller filler_;
  GapMarker gap_marker_;
  Counter received_, read_ahead_, lost_, late_, duplicate_, malformed_, flagged_, filled_, skipped_, leftover_, unread_,
      unaligned_;
  std::array<Counter, 3> drops_by_cause_;
  bool has_logged_fault_ = false;
  std::int64_t first_skip_ = INT64_MAX;
  bool has_lost_ = false;
};

}  // namespace millrace
