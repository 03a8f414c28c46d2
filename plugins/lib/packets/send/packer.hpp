// The interface that builds the packets of one protocol for udp_sink.
#pragma once

#include <cstdint>
#include <deque>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "lib/packets/protocols/protocol.hpp"
#include "lib/packets/send/datagram_sender.hpp"

namespace millrace {

/// What udp_sink's user has asked of its packets.
struct PackerParams {
  std::optional<std::int64_t> payload_bytes;
  std::optional<Dtype> dtype;
  bool has_byte_order = false;  ///< The user has stated that of `dtype`.
  // For SPEAD.
  Shape streams;
  std::optional<std::int64_t> heap_frames;
  int address_bits = 48;
};

/// With a payload of this size, any of our headers fits Ethernet's usual 1500 bytes, over IPv6 too.
constexpr std::int64_t usual_payload_bytes = 1408;

/// A range of bytes, counted over all chunks, that one thread has lost, or all if `thread` is empty.
struct LostBytes {
  std::int64_t first, end;
  std::optional<std::int64_t> thread;
};

/// The bytes of the stream for one packet or SPEAD heap, or for one of each thread. Only the stream's last may be
/// short.
struct PacketChunk {
  std::string_view bytes;
  std::int64_t number;
  std::span<const std::int64_t> lost_bytes;  ///< For each thread: how many of them are in frames that it has lost.
  const std::deque<LostBytes>* losses;       ///< In order. They may reach beyond the chunk.
};

/// Turns a stream into the datagrams of one protocol.
class Packer {
 public:
  virtual ~Packer() = default;

  virtual std::int64_t chunk_bytes() const = 0;
  /// The number of VDIF threads or SPEAD streams. Each is one index of the first axis, and has packets of its own.
  virtual std::int64_t threads() const { return 1; }
  /// Returns the byte, counted over all chunks, at which a new capture starts: `offset`, which comes next, or later.
  /// `jump` is the frames that its time skips. It is empty at the stream's start, and if the rate changes.
  virtual std::int64_t place(const Timebase& timebase, std::int64_t offset, std::optional<std::int64_t> jump) = 0;
  /// Called at the start of a capture, once the chunks before it are packed. VITA 49 sends its context here.
  virtual void announce(const Timebase& /*timebase*/, std::int64_t /*offset*/, DatagramSender& /*sender*/) {}
  /// Queues the packets of a chunk. Returns how many frames of padding that took.
  virtual std::int64_t pack(const PacketChunk& chunk, DatagramSender& sender) = 0;
  /// Called after the last chunk. SPEAD sends its stop here.
  virtual void finish(DatagramSender& /*sender*/) {}

 protected:
  std::int64_t whole_chunks(std::int64_t bytes) const {
    return (bytes + chunk_bytes() - 1) / chunk_bytes() * chunk_bytes();
  }
};

/// For `protocol: counter` and `raw`. It sends payloads from the ring as they are.
std::unique_ptr<Packer> counter_packer(const PacketFraming& framing, const PackerParams& params, Setup& setup);
/// Sends the stream as it is, in heaps that repeat their item pointers in each packet.
std::unique_ptr<Packer> spead_packer(const SpeadFormat& format, const PackerParams& params, Setup& setup);
/// Takes f32 or cf32 in the units of VDIF's levels.
std::unique_ptr<Packer> vdif_packer(const PackerParams& params, Setup& setup);
/// Sends DIFI. Inserts a convert stage for anything but ci8 and ci16.
std::unique_ptr<Packer> vita49_packer(const PackerParams& params, Setup& setup);

}  // namespace millrace
