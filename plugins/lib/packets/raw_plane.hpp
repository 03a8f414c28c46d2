#pragma once

#include <deque>

#include "lib/packets/plane.hpp"

namespace millrace {

/// A plane whose packets have no count, so it takes them in the order that they come. The first few are held until
/// their senders and lengths have shown which are strays.
class RawPlane final : public Plane {
 public:
  using Plane::Plane;

  bool offer(const Packet& packet, const char* payload) override;
  std::int64_t next_byte() const override { return has_run() && held_.empty() && owed_ == 0 ? filled_ : -1; }
  bool confirm(const Packet& packet, std::int64_t byte) override;
  bool has_run() const override { return first_arrival_ns_.has_value(); }

  /// Stops holding the first packets if they agree and have waited for `patience_ns`.
  void expire(std::int64_t now_ns, std::int64_t patience_ns);
  /// Stops holding them in any case.
  void begin();
  /// Does what was put off for want of room. False if some still is.
  bool catch_up();
  /// Of the first packet that is no stray.
  std::optional<std::int64_t> first_arrival_ns() const { return first_arrival_ns_; }
  std::int64_t unplaced_bytes() const;

 private:
  bool is_whole(const Packet& packet) const { return packet.payload_bytes % room_.period() == 0; }
  const char* why_stray(const Packet& packet) const;
  bool append(const Packet& packet, const char* payload);

  std::deque<Held> held_;
  std::optional<std::int64_t> first_arrival_ns_;
  std::int64_t owed_ = 0;  ///< Zeros before the packet that is being offered.
  bool has_counted_ = false;
};

}  // namespace millrace
