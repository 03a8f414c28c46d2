#pragma once

#include <deque>
#include <string>

#include "lib/packets/plane.hpp"

namespace millrace {

/// A jump of up to this many packets is believed of two packets in a row, or of the stream's very last.
constexpr std::int64_t short_jump = 1024;
/// This many packets in a row that do not fit a sequence start another.
constexpr std::int64_t restart_run = 8;
/// The most packets that are held while a sequence waits to start.
constexpr std::int64_t max_waiting = 1024;

/// The packets that a sequence starts with, which are held until they show which of them are strays.
/// One packet alone proves nothing: a second one of its kind, with a count near its own, must vouch for it.
class Opening {
 public:
  Opening(Protocol& protocol, const Policy& policy, Tally& tally);

  /// How many places late a packet may come.
  std::int64_t reorder() const { return reorder_; }
  /// Packets that are at most this far apart are near each other.
  std::int64_t leap() const { return leap_; }

  void add(Held held);
  const std::deque<Held>& packets() const { return held_; }
  bool is_vouched() const { return vouched_ > 0; }
  /// Whether it is too late for a packet that belongs before these.
  bool has_enough() const { return vouched_ >= std::max(reorder_ + 1, restart_run); }
  /// For when something else speaks for them, or no more will come.
  void vouch() { vouched_ = std::ssize(held_); }
  bool are_near(const Packet& a, const Packet& b) const;

  /// The packet that the sequence starts with. There must be one.
  Packet origin() const { return choose().origin; }
  /// Empties it. Returns all but the strays, which are counted.
  std::deque<Held> take();
  /// Counts all as strays.
  void dismiss();

 private:
  struct Choice {
    Packet origin;
    std::size_t first;  ///< Those before this one are strays.
  };

  bool follows(const Packet& from, const Packet& to) const;
  void drop_replaced(const Held& held);
  std::size_t foreign_packets() const;
  Choice choose() const;

  Protocol& protocol_;
  const Policy& policy_;
  Tally& tally_;
  std::int64_t reorder_;
  std::int64_t leap_;
  std::deque<Held> held_;
  std::int64_t vouched_ = 0;  ///< How many there are, from the first that is vouched for.
};

}  // namespace millrace
