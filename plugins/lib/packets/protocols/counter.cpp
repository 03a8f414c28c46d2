#include "lib/packets/protocols/counter.hpp"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

/// A counter of this size does not come round in years.
constexpr int endless_counter_bytes = 6;
/// Before the stream starts, this many pairs of packets whose counts are too close show a wrong setting, unless far
/// more follow each other.
constexpr std::int64_t max_overlaps = 32;

class CounterProtocol final : public Protocol {
 public:
  CounterProtocol(const PacketFraming& framing, const PacketSamples& samples)
      : Protocol(samples),
        format_(framing.counter),
        header_bytes_(framing.header_bytes),
        has_count_(framing.protocol != "raw"),
        range_(__uint128_t{1} << (8 * format_.bytes)) {}

  Packet parse(std::string_view datagram) const override {
    Packet packet;
    packet.header_bytes = header_bytes_;
    packet.payload_bytes = std::ssize(datagram) - header_bytes_;
    packet.has_samples = packet.payload_bytes > 0;
    // Some senders end with an empty datagram.
    if (!packet.has_samples && (has_count_ || !datagram.empty())) packet.fault = "it is no longer than its header";
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the header is known to be whole.
    if (packet.has_samples && has_count_) packet.count = format_.load(datagram.data());
    return packet;
  }

  std::int64_t frame_phase(const Packet& packet, std::int64_t period) override {
    // A new start must not end a recording, so only the first is in doubt.
    if (!std::exchange(has_started_, true)) check_first(packet, period);
    return phase_after(static_cast<std::uint64_t>((packet.count - format_.first.value_or(0)) % range_), packet, period);
  }

  bool counts_bytes() const override { return format_.unit != CounterFormat::Unit::packets; }

  std::int64_t bytes_apart(const Packet& from, const Packet& to) const override {
    const std::int64_t rise = rise_between(from, to, 0);
    if (format_.step == 1 && format_.unit == CounterFormat::Unit::bytes)
      return std::clamp(rise, -max_byte_distance, max_byte_distance);
    const __int128_t bits = __int128_t{rise / format_.step} * format_.unit_bits(0);
    if (rise % format_.step != 0 || bits % 8 != 0) return max_byte_distance;
    return static_cast<std::int64_t>(std::clamp<__int128_t>(bits / 8, -max_byte_distance, max_byte_distance));
  }

  std::int64_t distance(const Packet& from, const Packet& to, std::int64_t expected) const override {
    if (counts_bytes()) return packets_apart(from, to);
    if (format_.step == 1) return unwrap(to.count - from.count, 8 * format_.bytes, expected);
    const std::int64_t rise = rise_between(from, to, expected);
    if (rise % format_.step != 0) return max_distance;
    return expected + std::clamp(rise / format_.step, -max_distance, max_distance);
  }

  void learn(const Packet& from, const Packet& to, std::int64_t /*apart*/) override {
    longest_ = std::max(longest_, from.payload_bytes);
    if (has_started_) return;
    followers_ += distance(from, to, 0) == 1 ? 1 : 0;
    if (!overlaps(from, to) || ++overlaps_ < max_overlaps + followers_ / 2) return;
    fail("its count rises by only ", rise_between(from, to, 0), " after a packet of ", from.payload_bytes,
         " bytes; check the counter's counts and step, which is the rise for each packet, frame or byte counted");
  }

  std::int64_t max_reorder() const override {
    const __uint128_t packets = range_ / format_.step / 4;
    return counts_bytes() || packets > INT32_MAX ? INT64_MAX : static_cast<std::int64_t>(packets);
  }
  std::int64_t count_range() const override {
    const bool has_turns = has_count_ && !counts_bytes() && range_ % format_.step == 0;
    return has_turns && range_ / format_.step <= 1U << 24U ? static_cast<std::int64_t>(range_ / format_.step) : 0;
  }
  std::uint64_t sent_before(const Packet& packet) const override {
    const std::uint64_t steps = packet.count / format_.step;
    if (!counts_bytes()) return steps;
    return steps / std::max<std::int64_t>(8 * packet.payload_bytes / format_.unit_bits(0), 1);
  }

 private:
  /// How much more the count has risen than by `expected` steps, which is less than half a turn either way.
  std::int64_t rise_between(const Packet& from, const Packet& to, std::int64_t expected) const {
    const int unused = 64 - 8 * format_.bytes;
    const std::uint64_t rise = to.count - from.count - static_cast<std::uint64_t>(expected) * format_.step;
    return static_cast<std::int64_t>(rise << unused) >> unused;
  }

  /// With lengths that may differ, this is the fewest packets that there can be. Packets that overlap are 0 apart.
  std::int64_t packets_apart(const Packet& from, const Packet& to) const {
    const std::int64_t bytes = bytes_apart(from, to);
    const std::int64_t between = std::abs(bytes) - (bytes < 0 ? to : from).payload_bytes;
    if (between < 0) return 0;
    const std::int64_t longest = std::max({from.payload_bytes, to.payload_bytes, longest_});
    const std::int64_t packets = std::min(1 + (between + longest - 1) / longest, max_distance);
    return bytes < 0 ? -packets : packets;
  }

  bool overlaps(const Packet& from, const Packet& to) const {
    const std::int64_t rise = rise_between(from, to, 0);
    return rise > 0 &&
           __int128_t{rise / format_.step} * format_.unit_bits(from.payload_bytes) < __int128_t{8} * from.payload_bytes;
  }

  /// How far into `period` bytes the stream is once its count has risen by this much.
  std::int64_t phase_after(__uint128_t rise, const Packet& packet, std::int64_t period) const {
    return static_cast<std::int64_t>(rise / format_.step * format_.unit_bits(packet.payload_bytes) / 8 % period);
  }

  /// Throws if the first packet's count cannot say where frames begin.
  void check_first(const Packet& packet, std::int64_t period) const {
    if (packet.payload_bytes % period == 0 || format_.unit == CounterFormat::Unit::bytes) return;
    const std::string cause =
        text("its packets of ", packet.payload_bytes, " bytes do not hold whole frames of ", period);
    if (counts_bytes()) fail(cause, ", so their count cannot be one of frames; check dtype, shape and counts");
    if (format_.first || packet.count == 0) return;
    const bool may_have_come_round = format_.bytes < endless_counter_bytes &&
                                     (range_ % format_.step != 0 || phase_after(range_, packet, period) != 0);
    if (!may_have_come_round && packet.count % format_.step == 0 && phase_after(packet.count, packet, period) == 0)
      return;
    fail(
        cause, ", and the first to come is numbered ", packet.count,
        ", so it is not clear where a frame begins; give the number of the sender's first packet, as in "
        "counter: {first: 0}",
        may_have_come_round ? ", or if the count may have come round since, start the receiver before the sender" : "");
  }

  CounterFormat format_;
  std::int64_t header_bytes_;
  bool has_count_;
  __uint128_t range_;  ///< The count comes round at this.
  bool has_started_ = false;
  std::int64_t overlaps_ = 0;
  std::int64_t followers_ = 0;
  std::int64_t longest_ = 1;  ///< Of the payloads so far.
};

}  // namespace

std::unique_ptr<Protocol> counter_protocol(const PacketFraming& framing, const PacketSamples& samples) {
  return std::make_unique<CounterProtocol>(framing, samples);
}

}  // namespace millrace
