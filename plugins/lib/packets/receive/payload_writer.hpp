// The base of the types that put one sender's payloads into the ring, and what they report.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lib/packets/protocols/protocol.hpp"
#include "lib/packets/receive/receive_window.hpp"

namespace millrace {

// Why a packet is not the stream's.
constexpr const char* other_length = "its length is not that of the others";
constexpr const char* other_sender = "it is from another sender than the others";
constexpr const char* other_stream = "it is of another stream or thread; list those that are wanted in 'streams'";
constexpr const char* count_out_of_range = "its counter is far from those around it";

/// How long a first packet that looks like a stream's start waits for a second one.
constexpr std::int64_t lone_packet_wait_ns = 5'000'000'000;

/// What has become of one socket's packets since the FramePublisher last collected the counts.
struct PacketCounts {
  std::int64_t received = 0;
  std::int64_t read_ahead = 0;
  std::int64_t late = 0;
  std::int64_t duplicate = 0;
  std::int64_t malformed = 0;
  std::int64_t flagged = 0;
  std::int64_t unread_bytes = 0;
  std::int64_t leftover_bytes = 0;
  std::array<std::int64_t, 3> lost{};  ///< By LossCause.
  const char* fault = nullptr;         ///< Why the first malformed one was rejected.

  void lose(std::int64_t count, LossCause cause) { lost[static_cast<int>(cause)] += count; }
  void reject(const char* reason) {
    ++malformed;
    if (fault == nullptr) fault = reason;
  }
};

/// The user's settings for reordering and loss.
struct ReceivePolicy {
  std::int64_t reorder = 64;
  std::int64_t max_gap_bytes = 256 << 20;
  std::int64_t payload_bytes = 0;  ///< 0: as the first packets have.
  bool fills_first_heap = true;    ///< A sequence starts with a whole SPEAD heap, whichever of its packets came.
  bool skips = false;              ///< Lost frames are left out, not made zero.
};

/// A copy of a packet that cannot go into the window yet.
struct HeldPacket {
  HeldPacket(const Packet& header, const char* samples) : packet(header), payload(samples, header.payload_bytes) {}

  Packet packet;
  std::string payload;
};

/// A range of a plane.
struct PlaneRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// Whole frames that were left out before a byte.
struct SkippedBytes {
  std::int64_t byte = 0;
  std::int64_t bytes = 0;
};

/// A sender's tuning from a byte on.
struct TuningChange {
  std::int64_t byte = 0;
  Tuning tuning;
  std::optional<Tuning> before;  ///< Nothing for the first packet.
};

/// Writes one sender's payloads into its plane of the window, and lists the gaps between them.
///
/// Threads: during a round only its socket's thread calls it, and between rounds only the source's.
class PayloadWriter {
 public:
  PayloadWriter(std::int64_t index, const ReceiveWindow& window, const ReceivePolicy& policy, PacketCounts& counts)
      : index_(index), window_(window), policy_(policy), counts_(counts) {}
  virtual ~PayloadWriter() = default;

  std::int64_t index() const { return index_; }
  /// The bytes before this are final.
  std::int64_t filled() const { return filled_; }
  /// The ranges that no packet filled, those in which the sender reports a loss, and those that are not aligned with
  /// the other senders. The caller removes each once it has marked it.
  std::vector<PlaneRange>& gaps() { return gaps_; }
  std::vector<PlaneRange>& flagged() { return flagged_; }
  std::vector<PlaneRange>& unaligned() { return unaligned_; }
  void begin_unaligned(std::int64_t byte) { unaligned_.push_back({byte, INT64_MAX}); }
  void end_unaligned(std::int64_t byte) { unaligned_.back().end = byte; }
  std::vector<SkippedBytes> take_skips() { return std::exchange(skips_, {}); }
  std::vector<TuningChange> take_tuning_changes() { return std::exchange(tuning_changes_, {}); }
  /// Returns the byte before which gaps have been zeroed. The caller must zero the later ones before the window moves.
  std::int64_t take_zeroed() { return std::exchange(zeroed_, filled_); }

  /// Takes a packet, and copies its payload. False if it must be offered again in a later round.
  virtual bool offer(const Packet& packet, const char* payload) = 0;
  /// Where the next payload belongs if none is lost, so that the kernel can write it there. Nothing is stored from that
  /// byte on. -1 if it is not known.
  virtual std::int64_t next_byte() const = 0;
  /// Takes a packet whose payload is at `byte` already, if that is where it belongs.
  virtual bool confirm(const Packet& packet, std::int64_t byte) = 0;

  /// Whether it has found out which packets are its stream's.
  virtual bool has_started() const = 0;
  /// The stream ID that it has chosen, once it has started.
  virtual std::uint32_t stream() const { return 0; }
  /// How many packets after its latest one have been counted as lost.
  virtual std::int64_t trailing_losses() const { return 0; }

 protected:
  /// Whether the packet is too long, in which case it is counted as malformed.
  bool rejects(const Packet& packet);
  void store(std::int64_t byte, const char* payload, std::int64_t bytes);
  /// Moves a payload in the window.
  void move_back(std::int64_t byte, std::int64_t bytes, std::int64_t by);
  /// Notes that the packet which is about to become final, of this length, reports a loss.
  void flag_next(std::int64_t bytes);
  /// Adds a gap up to `byte`, or to the end of the window. False if the window ends first.
  bool fill_to(std::int64_t byte);
  /// How many of these lost bytes can be left out: only whole frames, so that later ones stay whole.
  std::int64_t skippable(std::int64_t bytes) const;
  /// Leaves those out, and returns their count.
  std::int64_t skip(std::int64_t bytes);

  std::int64_t index_;
  const ReceiveWindow& window_;
  const ReceivePolicy& policy_;
  PacketCounts& counts_;
  std::int64_t filled_ = 0;
  std::vector<TuningChange> tuning_changes_;

 private:
  std::vector<PlaneRange> gaps_;
  std::vector<PlaneRange> flagged_;
  std::vector<PlaneRange> unaligned_;
  std::vector<SkippedBytes> skips_;
  std::int64_t zeroed_ = 0;
  std::string move_buffer_;
};

}  // namespace millrace
