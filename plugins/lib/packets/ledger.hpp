#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/eraser.hpp"
#include "lib/packets/follower.hpp"
#include "lib/packets/gap_marker.hpp"
#include "lib/packets/inlet.hpp"
#include "lib/packets/receiver_plan.hpp"
#include "lib/sockets/timeline.hpp"

namespace millrace {

/// Between rounds, turns what the inlets have done into frames, counters, marks and warnings.
class Ledger {
 public:
  Ledger(std::vector<Inlet*> inlets, const ReceiverPlan& plan, Timeline& timeline, Start& start);

  /// Returns whether any datagram came.
  bool take_tallies();
  /// Makes the frames that all planes have filled ready to pass on, and returns their count. Only the `last` may end
  /// inside a tile.
  std::int64_t publish(bool last, std::optional<std::int64_t> first_break);
  bool must_fail() const { return strict_ && has_lost_; }
  void count_unread(std::int64_t bytes) const { unread_.add(bytes); }

 private:
  void take_skips();
  void take_gap(const Plane& plane, const Gap& gap, std::int64_t end);
  void post_gaps(std::int64_t end);
  void write_mask(std::int64_t plane, std::int64_t first, std::int64_t end, bool present) const;
  void shorten_tile(std::int64_t first, std::int64_t frames) const;

  std::vector<Inlet*> inlets_;
  std::vector<Plane*> planes_;
  const Room& room_;
  Dtype stored_;
  bool masked_;
  bool strict_;
  std::uint32_t jump_;  ///< Why frames are left out.
  Host host_;
  Timeline& timeline_;
  Follower follower_;
  Eraser eraser_;
  GapMarker marker_;
  Counter received_, lost_, late_, duplicate_, malformed_, filled_, skipped_, leftover_, unread_;
  std::array<Counter, 3> causes_;
  bool has_told_fault_ = false;
  std::int64_t first_skip_ = INT64_MAX;
  bool has_lost_ = false;
};

}  // namespace millrace
