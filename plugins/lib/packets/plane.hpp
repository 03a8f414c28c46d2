#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lib/packets/protocol.hpp"
#include "lib/packets/room.hpp"

namespace millrace {

// Why a packet is not the stream's.
constexpr const char* other_length = "its length is not that of the others";
constexpr const char* other_sender = "it is from another sender than the others";
constexpr const char* other_stream = "it is of another stream or thread; list those that are wanted in 'streams'";
constexpr const char* wild_count = "its counter is far from those around it";

/// How long a first packet that looks like a stream's start waits for a second one.
constexpr std::int64_t lone_patience_ns = 5'000'000'000;

/// What has become of packets since it was last taken.
struct Tally {
  std::int64_t received = 0;
  std::int64_t late = 0;
  std::int64_t duplicate = 0;
  std::int64_t malformed = 0;
  std::int64_t unread_bytes = 0;
  std::array<std::int64_t, 3> lost{};  ///< By Cause.
  const char* fault = nullptr;         ///< Of the first that was malformed.

  void lose(std::int64_t count, Cause cause) { lost[static_cast<int>(cause)] += count; }
  void reject(const char* reason) {
    ++malformed;
    if (fault == nullptr) fault = reason;
  }
};

/// What all planes of a source share.
struct Policy {
  std::int64_t reorder = 64;
  std::int64_t max_gap_bytes = 256 << 20;
  std::int64_t payload_bytes = 0;  ///< 0: as the first packets have.
  bool skips = false;              ///< Lost frames are left out, not made zero.
};

/// A packet that has no place yet.
struct Held {
  Held(const Packet& header, const char* samples) : packet(header), payload(samples, header.payload_bytes) {}

  Packet packet;
  std::string payload;
};

/// Bytes of a plane that are to be zero.
struct Gap {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// Whole frames that were left out before a byte.
struct Skip {
  std::int64_t byte = 0;
  std::int64_t bytes = 0;
};

/// What the sender says of its samples from a byte on.
struct Retune {
  std::int64_t byte = 0;
  Tuning tuning;
  std::optional<Tuning> before;  ///< Nothing for the first packet.
};

/// Puts one sender's payloads into the room.
/// During a round only its socket's thread calls it, and between rounds only the source's.
class Plane {
 public:
  Plane(std::int64_t index, const Room& room, const Policy& policy, Tally& tally)
      : index_(index), room_(room), policy_(policy), tally_(tally) {}
  virtual ~Plane() = default;

  std::int64_t index() const { return index_; }
  /// The bytes before this are final.
  std::int64_t filled() const { return filled_; }
  std::vector<Gap>& gaps() { return gaps_; }
  std::vector<Skip> take_skips() { return std::exchange(skips_, {}); }
  std::vector<Retune> take_retunes() { return std::exchange(retunes_, {}); }
  /// Gaps before this byte have been made zero. The caller does the rest, before the room moves.
  std::int64_t take_erased() { return std::exchange(erased_, filled_); }

  /// False if it cannot take the packet until the round is over.
  virtual bool offer(const Packet& packet, const char* payload) = 0;
  /// Where the next packet's payload belongs if all goes well, and nothing is stored from there on; -1 if that is not
  /// known.
  virtual std::int64_t next_byte() const = 0;
  /// Takes a packet whose payload is at `byte` already, if that is where it belongs.
  virtual bool confirm(const Packet& packet, std::int64_t byte) = 0;

  /// Whether it has found out which packets are its stream's.
  virtual bool has_run() const = 0;
  /// Their stream ID, once it has.
  virtual std::uint32_t stream() const { return 0; }
  /// Packets after its latest that have been counted as lost.
  virtual std::int64_t given_up() const { return 0; }

 protected:
  /// Counts it if it is too long.
  bool rejects(const Packet& packet);
  void store(std::int64_t byte, const char* payload, std::int64_t bytes);
  /// As far as there is room. False if that is not all the way.
  bool fill_to(std::int64_t byte);
  /// How many of these lost bytes can be left out: only whole frames, so that later ones stay whole.
  std::int64_t skippable(std::int64_t bytes) const;
  /// Leaves those out, and returns their count.
  std::int64_t skip(std::int64_t bytes);

  std::int64_t index_;
  const Room& room_;
  const Policy& policy_;
  Tally& tally_;
  std::int64_t filled_ = 0;
  std::vector<Retune> retunes_;

 private:
  std::vector<Gap> gaps_;
  std::vector<Skip> skips_;
  std::int64_t erased_ = 0;
};

}  // namespace millrace
