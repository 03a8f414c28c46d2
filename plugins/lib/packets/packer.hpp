#pragma once

#include <cstdint>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "lib/packets/outbox.hpp"

namespace millrace {

/// What udp_sink's user has asked of its packets.
struct PackerParams {
  std::optional<std::int64_t> payload_bytes;
  std::optional<Dtype> dtype;
};

/// With it, any of our headers fits Ethernet's usual 1500 bytes, over IPv6 too.
constexpr std::int64_t usual_payload_bytes = 1408;

/// The bytes of the stream for one packet, or for one of each thread. Only the stream's last may be short.
struct Unit {
  std::string_view bytes;
  std::int64_t number;
  std::span<const std::int64_t> lost_bytes;  ///< For each thread: how many of them are in frames that it has lost.
};

/// Turns a stream into the datagrams of one protocol.
class Packer {
 public:
  virtual ~Packer() = default;

  virtual std::int64_t unit_bytes() const = 0;
  /// Each has its own packets, and an index of the first axis.
  virtual std::int64_t threads() const { return 1; }
  /// Where a capture's first frame belongs, in bytes of all units: at `offset`, which comes next, or later. The time
  /// jumps by `jump` frames there; that is nothing at the start, and if the rate changes.
  virtual std::int64_t place(const Timebase& timebase, std::int64_t offset, std::optional<std::int64_t> jump) = 0;
  /// The units before that place have been packed.
  virtual void announce(const Timebase& /*timebase*/, std::int64_t /*offset*/, Outbox& /*outbox*/) {}
  /// Returns the frames that had to be added to it.
  virtual std::int64_t pack(const Unit& unit, Outbox& outbox) = 0;

 protected:
  std::int64_t whole_units(std::int64_t bytes) const {
    return (bytes + unit_bytes() - 1) / unit_bytes() * unit_bytes();
  }
};

}  // namespace millrace
