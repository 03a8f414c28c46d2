#include "lib/packets/protocols/protocol.hpp"

#include <utility>

#include "lib/packets/protocols/vdif.hpp"
#include "lib/packets/protocols/vita49.hpp"

namespace millrace {
namespace {

/// A counter of this size does not come round in years.
constexpr int endless_counter_bytes = 6;

/// A fixed header with a packet number in it. It serves `protocol: raw` too, with a number of no bytes.
class CounterProtocol final : public Protocol {
 public:
  CounterProtocol(const PacketFraming& framing, const PacketSamples& samples)
      : Protocol(samples), framing_(framing), bytes_(framing.protocol == "raw" ? 0 : framing.counter_bytes) {}

  Packet parse(std::string_view datagram) const override {
    Packet packet;
    packet.header_bytes = framing_.header_bytes;
    packet.payload_bytes = std::ssize(datagram) - framing_.header_bytes;
    packet.has_samples = packet.payload_bytes > 0;
    // Some senders end with an empty datagram.
    if (!packet.has_samples && (bytes_ > 0 || !datagram.empty())) packet.fault = "it is no longer than its header";
    for (int i = 0; packet.has_samples && i < bytes_; ++i) {
      const auto byte = static_cast<std::uint8_t>(
          datagram[framing_.counter_offset + (framing_.counter_big_endian ? i : bytes_ - 1 - i)]);
      packet.count = packet.count << 8U | byte;
    }
    return packet;
  }

  std::int64_t frame_phase(const Packet& packet, std::int64_t period) override {
    const auto phase_after = [&](__uint128_t packets) {
      return static_cast<std::int64_t>(packets * packet.payload_bytes % period);
    };
    if (phase_after(1) == 0) return 0;
    const __uint128_t range = __uint128_t{1} << (8 * bytes_);
    const bool may_have_come_round = bytes_ < endless_counter_bytes && phase_after(range) != 0;
    // A new start must not end a recording, so only the first is in doubt.
    const bool is_in_doubt = !std::exchange(has_started_, true) && !framing_.counter_first && packet.count != 0;
    if (is_in_doubt && (may_have_come_round || phase_after(packet.count) != 0)) {
      fail("its packets of ", packet.payload_bytes, " bytes do not hold whole frames of ", period,
           ", and the first to come is numbered ", packet.count,
           ", so it is not clear where a frame begins; give the number of the sender's first packet, as in "
           "counter: {first: 0}",
           may_have_come_round ? ", or if the count may have come round since, start the receiver before the sender"
                               : "");
    }
    return phase_after((packet.count - framing_.counter_first.value_or(0)) % range);
  }

  std::int64_t distance(const Packet& from, const Packet& to, std::int64_t expected) const override {
    return unwrap(to.count - from.count, 8 * framing_.counter_bytes, expected);
  }
  std::int64_t max_reorder() const override {
    return bytes_ < 4 ? std::int64_t{1} << (8 * framing_.counter_bytes - 2) : INT64_MAX;
  }
  std::int64_t count_range() const override { return bytes_ > 0 && bytes_ < 4 ? std::int64_t{1} << (8 * bytes_) : 0; }
  std::uint64_t sent_before(const Packet& packet) const override { return packet.count; }

 private:
  const PacketFraming& framing_;
  int bytes_;
  bool has_started_ = false;
};

}  // namespace

void PacketFraming::describe(Description& stage) {
  stage.param("protocol", protocol, "counter is any header with a packet number in it; vita49 includes DIFI.")
      .choices("raw|counter|vita49|vdif");
  stage
      .param("header_bytes", given_header_bytes_,
             "For raw and counter: bytes before the samples. If not given, up to the counter's end. For receiving "
             "vdif: bytes before its header, such as VTP's 8.")
      .unit("B")
      .range(0, 65000);
  stage.param("counter", counter_,
              "Where the packet number is in the header: {offset: 0, bytes: 8, endian: big} if not given. It has 1 to "
              "8 bytes, and may wrap. first is the number of the sender's first packet, which starts a frame.");
}

void PacketFraming::validate() {
  if (counter_ && protocol != "counter") counter_.reject("it goes with protocol: counter");
  if (counter_ && !counter_.is_map()) counter_.reject("expected a map, such as {offset: 0, bytes: 8, endian: big}");
  for (const Value& item : counter_.items()) {
    std::string word = item.text();
    std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
    if (item.key() == "offset") {
      counter_offset = item.integer();
      if (counter_offset < 0 || counter_offset > 64000) item.reject("offset cannot be ", word);
    } else if (item.key() == "bytes") {
      if (item.integer() < 1 || item.integer() > 8) item.reject("bytes must be from 1 to 8, not ", word);
      counter_bytes = static_cast<int>(item.integer());
    } else if (item.key() == "endian") {
      counter_big_endian = word == "big" || word == "be";
      if (!counter_big_endian && word != "little" && word != "le")
        item.reject("endian must be big or little, not '", word, "'");
    } else if (item.key() == "first") {
      counter_first = item.integer();
    } else {
      item.reject("unknown key '", item.key(), "'; it has offset, bytes, endian and first");
    }
  }
  if (given_header_bytes_ && protocol == "vita49")
    throw ParamError("header_bytes", protocol, " knows its own header; leave out header_bytes");
  const std::int64_t least = protocol == "counter" ? counter_offset + counter_bytes : 0;
  header_bytes = given_header_bytes_.value_or(least);
  if (header_bytes < least)
    throw ParamError("header_bytes", "the counter ends at byte ", least, ", beyond the header's ", header_bytes);
}

std::unique_ptr<Protocol> make_protocol(const PacketFraming& framing, const PacketSamples& samples) {
  if (framing.protocol == "vita49") return vita49_protocol(samples);
  if (framing.protocol == "vdif") return vdif_protocol(samples, framing.header_bytes);
  return std::make_unique<CounterProtocol>(framing, samples);
}

}  // namespace millrace
