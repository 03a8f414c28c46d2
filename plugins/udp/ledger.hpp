#pragma once

#include <millrace/stage/setup.hpp>

#include "udp/eraser.hpp"
#include "udp/gap_marker.hpp"
#include "udp/inlet.hpp"

namespace millrace {

/// Between rounds, turns what the inlets have done into frames, counters, marks and warnings.
class Ledger {
 public:
  /// `stated` is what the user has said of the stream. If `strict`, a loss ends the run.
  Ledger(std::vector<Inlet*> inlets, const Room& room, const Context& stated, bool masked, bool strict, Start& start);

  /// Returns whether any datagram came.
  bool take_tallies();
  /// Makes the frames that all planes have filled ready to pass on, and returns their count. Only the `last` may end
  /// inside a tile.
  std::int64_t publish(bool last, std::optional<std::int64_t> first_break);
  bool must_fail() const { return strict_ && has_lost_; }
  void count_unread(std::int64_t bytes) const { unread_.add(bytes); }

 private:
  void check(const Context& context, std::int64_t position);
  void take_gap(const Plane& plane, const Gap& gap, std::int64_t end);
  void post_gaps(std::int64_t end);
  void write_mask(std::int64_t plane, std::int64_t first, std::int64_t end, bool present) const;
  void shorten_tile(std::int64_t first, std::int64_t frames) const;

  std::vector<Inlet*> inlets_;
  std::vector<Plane*> planes_;
  const Room& room_;
  Context stated_;
  Context latest_;
  bool masked_;
  bool strict_;
  Host host_;
  Eraser eraser_;
  GapMarker marker_;
  Counter received_, lost_, late_, duplicate_, malformed_, filled_, leftover_, unread_;
  std::array<Counter, 3> causes_;
  bool has_told_fault_ = false;
  bool has_start_ = false;
  bool has_lost_ = false;
};

}  // namespace millrace
