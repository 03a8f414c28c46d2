// Stores packets that have no count.
#pragma once

#include <deque>

#include "lib/packets/receive/payload_writer.hpp"

namespace millrace {

/// Writes packets in the order that they come. The first few are held until
/// their senders and lengths have shown which are strays.
class RawWriter final : public PayloadWriter {
 public:
  using PayloadWriter::PayloadWriter;

  bool offer(const Packet& packet, const char* payload) override;
  std::int64_t next_byte() const override {
    return has_started() && held_.empty() && unfilled_bytes_ == 0 ? filled_ : -1;
  }
  bool confirm(const Packet& packet, std::int64_t byte) override;
  bool has_started() const override { return first_arrival_ns_.has_value(); }

  /// Starts the stream if the held packets agree in length and sender, and have waited for `wait_ns`.
  void expire(std::int64_t now_ns, std::int64_t wait_ns);
  /// Starts the stream with whatever is held.
  void begin();
  /// Stores held packets as far as the window allows. True if none is left.
  bool flush_backlog();
  /// When the first packet that is not a stray arrived.
  std::optional<std::int64_t> first_arrival_ns() const { return first_arrival_ns_; }
  std::int64_t unplaced_bytes() const;

 private:
  bool is_whole(const Packet& packet) const { return packet.payload_bytes % window_.period() == 0; }
  const char* why_stray(const Packet& packet) const;
  bool append(const Packet& packet, const char* payload);

  std::deque<HeldPacket> held_;
  std::optional<std::int64_t> first_arrival_ns_;
  std::int64_t unfilled_bytes_ = 0;  ///< What is still to be filled of a gap before the packet that is offered.
  bool has_counted_drops_ = false;
};

}  // namespace millrace
