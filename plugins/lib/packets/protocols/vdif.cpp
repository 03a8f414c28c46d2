#include "lib/packets/protocols/vdif.hpp"

#include <algorithm>
#include <cmath>

#include "lib/description/utc.hpp"
#include "lib/formats/vdif/vdif_packet.hpp"

namespace millrace {
namespace {

/// The VDIF Transport Protocol puts a packet number of this size in front.
constexpr std::int64_t vtp_bytes = 8;

std::string_view after(std::string_view datagram, std::size_t bytes) {
  return datagram.substr(std::min(bytes, datagram.size()));
}

/// The extended data version, in the last byte of the fifth word, says whether the payload is Mark 5B.
bool wraps_mark5b(const VdifPacket& header, std::string_view frame) {
  return header.header_bytes() == VdifPacket::max_header_bytes && frame[19] == '\xab';
}

class VdifProtocol final : public Protocol {
 public:
  VdifProtocol(const PacketSamples& samples, std::int64_t prefix_bytes)
      : Protocol(samples), prefix_bytes_(prefix_bytes) {}

  Packet parse(std::string_view datagram) const override {
    const std::string_view frame = after(datagram, prefix_bytes_);
    const VdifPacket header(frame);
    Packet packet;
    packet.header_bytes = prefix_bytes_ + header.header_bytes();
    packet.payload_bytes = header.bytes() - header.header_bytes();
    if (header.bytes() != std::ssize(frame) || packet.payload_bytes <= 0) {
      const bool is_vtp = datagram.size() > VdifPacket::max_header_bytes &&
                          VdifPacket(after(datagram, vtp_bytes)).bytes() + vtp_bytes == std::ssize(datagram);
      packet.fault = is_vtp ? "its VDIF header comes after 8 other bytes, as in VTP; set header_bytes: 8"
                            : "it has no VDIF header that fits its length";
    } else if (wraps_mark5b(header, frame)) {
      packet.fault = "it wraps Mark 5B data, whose samples are coded differently";
    } else if (samples_.cell_bits != 0 &&
               (header.stored() != samples_.stored || header.cell_bits() != samples_.cell_bits)) {
      packet.fault = "its bits or channels are not those of dtype and channels";
    } else if (8 * packet.payload_bytes % header.cell_bits() != 0) {
      packet.fault = "it does not hold a whole number of samples";
    }
    packet.has_samples = packet.fault == nullptr;
    packet.is_invalid = header.is_invalid();
    packet.stream = header.thread();
    packet.count = header.number();
    packet.second = header.utc_ns() / ns_per_second;
    packet.tuning.sample_rate = header.sample_rate();
    return packet;
  }

  std::size_t stated_bytes(std::string_view bytes) const override {
    const VdifPacket header(after(bytes, prefix_bytes_));
    return header.bytes() > header.header_bytes() ? prefix_bytes_ + header.bytes() : 0;
  }

  std::int64_t distance(const Packet& from, const Packet& to, std::int64_t /*expected*/) const override {
    const std::int64_t seconds = to.second - from.second;
    const bool is_unknown = seconds != 0 && static_cast<double>(from.count) >= per_second(from);
    const double packets = is_unknown ? max_distance : static_cast<double>(seconds) * per_second(from);
    return std::llround(std::clamp<double>(packets, -max_distance, max_distance)) +
           static_cast<std::int64_t>(to.count - from.count);
  }

  double packets_by_time(const Packet& from, const Packet& to) const override {
    const auto frame_of = [&](const Packet& packet) { return static_cast<double>(packet.count) * frames_in(packet); };
    if (rate_of(from) != rate_of(to) || (to.second != from.second && rate_of(from) == 0)) return NAN;
    return (static_cast<double>(to.second - from.second) * rate_of(from) + frame_of(to) - frame_of(from)) /
           frames_in(from);
  }

  void check_break(const Packet& from, const Packet& to) const override {
    if (to.second - from.second != 1) return;
    if (per_second(from) == 0) fail("its VDIF headers have no rate, so it needs a sample_rate");
    if (static_cast<double>(from.count) >= per_second(from))
      fail("its VDIF frame numbers reach ", from.count, ", too high for a rate of ", rate_of(from), " Hz");
  }

  std::optional<StreamContext> context(std::string_view datagram) const override {
    const VdifPacket header(after(datagram, prefix_bytes_));
    StreamContext context;
    context.stored = header.stored();
    context.channels = header.channels();
    context.tuning.sample_rate = header.sample_rate();
    return context;
  }

  std::int64_t time_ns(const Packet& packet) const override {
    return frames_later(packet.second * ns_per_second,
                        std::llround(static_cast<double>(packet.count) * frames_in(packet)), rate_of(packet));
  }

 private:
  double per_second(const Packet& packet) const { return std::round(rate_of(packet) / frames_in(packet)); }

  std::int64_t prefix_bytes_;
};

}  // namespace

std::unique_ptr<Protocol> vdif_protocol(const PacketSamples& samples, std::int64_t prefix_bytes) {
  return std::make_unique<VdifProtocol>(samples, prefix_bytes);
}

}  // namespace millrace
