// Keeps stray datagrams out of the start of a stream.
#pragma once

#include <deque>
#include <string>
#include <tuple>

#include "lib/packets/receive/payload_writer.hpp"

namespace millrace {

/// A jump of up to this many packets is accepted once two packets in a row show it, or the stream's last one does.
constexpr std::int64_t short_jump_packets = 1024;
/// This many packets in a row that do not fit a sequence start another.
constexpr std::int64_t restart_packets = 8;
/// The most packets that are held while a sequence waits to start.
constexpr std::int64_t max_held_packets = 1024;

/// Holds the packets that a sequence starts or resumes with, until they show which of them are strays. One packet alone
/// proves nothing. It is confirmed by a second with the same length, stream ID and sender, and a count near its own.
class StrayFilter {
 public:
  StrayFilter(Protocol& protocol, const ReceivePolicy& policy, PacketCounts& counts);

  /// How many places late a packet may come.
  std::int64_t reorder() const { return reorder_; }
  /// Packets that are at most this far apart are near each other.
  std::int64_t near_packets() const { return near_packets_; }

  void add(HeldPacket held);
  const std::deque<HeldPacket>& packets() const { return held_; }
  bool is_confirmed() const { return confirmed_ > 0; }
  /// Whether so many have come that no earlier packet can still arrive out of order.
  bool has_enough() const { return confirmed_ >= std::max(reorder_ + 1, restart_packets); }
  /// Whether it can hold no more, so that its sender's socket is not read.
  bool is_full() const {
    return std::ssize(held_) >= max_held_packets ||
           (is_confirmed() && confirmed_ * held_.back().packet.payload_bytes >= max_bytes_);
  }
  void hold_at_most(std::int64_t bytes) { max_bytes_ = bytes; }
  /// Confirms the held packets on other evidence, such as their agreeing with another sender.
  void confirm() { confirmed_ = std::ssize(held_); }
  /// Like `confirm`, and its first packet is then no stray, however far off the later ones are.
  void vouch_for_first() {
    confirm();
    is_first_sure_ = true;
  }
  bool are_near(const Packet& a, const Packet& b) const;
  /// Until `take`, its origin stands for the start of that packet's SPEAD heap.
  void start_with_heap() {
    starts_with_heap_ = true;
    choice_.reset();
  }

  /// The packet that the sequence starts with. There must be one.
  Packet origin() const { return choice().origin; }
  /// Empties it. Returns all but the strays, which are counted.
  std::deque<HeldPacket> take();
  /// Counts all as strays.
  void reject_all();

 private:
  struct Choice {
    Packet origin;
    std::size_t first;  ///< Those before this one are strays.
  };

  /// A packet's length, as far as it tells sequences apart.
  std::int64_t length_of(const Packet& packet) const {
    return protocol_.counts_bytes() ? policy_.payload_bytes : packet.payload_bytes;
  }
  /// What all packets of one sequence have in common.
  auto kind_of(const Packet& packet) const {
    return std::tuple(packet.stream, length_of(packet), packet.clock, packet.arrival.host);
  }
  bool follows(const Packet& from, const Packet& to) const;
  void mend_last_stamp(const Packet& next);
  void drop_replaced(const HeldPacket& held);
  std::size_t foreign_packets() const;
  Choice choose() const;
  const Choice& choice() const { return choice_ ? *choice_ : choice_.emplace(choose()); }

  Protocol& protocol_;
  const ReceivePolicy& policy_;
  PacketCounts& counts_;
  std::int64_t reorder_;
  std::int64_t near_packets_;
  std::int64_t max_bytes_ = INT64_MAX;
  std::deque<HeldPacket> held_;
  /// Kept until the packets change, since the Aligner asks many times between two rounds, while no socket is read.
  mutable std::optional<Choice> choice_;
  std::int64_t confirmed_ = 0;  ///< How many packets are held, from the first confirmed one on.
  bool is_first_sure_ = false;
  bool starts_with_heap_ = false;
};

}  // namespace millrace
