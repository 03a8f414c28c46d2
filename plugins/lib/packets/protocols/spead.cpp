#include "lib/packets/protocols/spead.hpp"

#include <numeric>
#include <utility>

#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {
namespace {

/// A sender may interleave the packets of about this many heaps, so those are all near each other.
constexpr std::int64_t near_heaps = 8;

class SpeadProtocol final : public Protocol {
 public:
  SpeadProtocol(const SpeadFormat& format, const PacketSamples& samples) : Protocol(samples), format_(format) {}

  Packet parse(std::string_view /*datagram*/) const override { return {}; }

  std::size_t stated_bytes(std::string_view bytes) const override {
    const SpeadHeader header(bytes, format_);
    return header.fault == nullptr ? header.bytes + header.payload_bytes : 0;
  }

  std::int64_t frame_phase(const Packet& packet, std::int64_t period) override {
    // A new start must not end a recording.
    if (!std::exchange(has_started_, true) && packet.heap.full_bytes % period != 0)
      fail("its heaps have ", packet.heap.full_bytes, " bytes of samples, which is not whole frames of ", period,
           "; check dtype and shape");
    return packet.heap.offset % period;
  }

  bool counts_bytes() const override { return true; }

  std::int64_t bytes_apart(const Packet& from, const Packet& to) const override {
    const HeapPart& a = from.heap;
    const HeapPart& b = to.heap;
    if (__int128_t{a.full_bytes} * b.step != __int128_t{b.full_bytes} * a.step) return max_byte_distance;
    const std::int64_t rise = spead::rise(from.count, to.count, std::min(a.count_bits, b.count_bits));
    if (rise == 0 || rise == a.step) return (rise == 0 ? 0 : a.full_bytes) + b.offset - a.offset;
    const __int128_t scaled = __int128_t{rise} * a.full_bytes;
    // Only another sender's heaps may begin between this one's, and then at a whole frame.
    const bool is_another = from.stream != to.stream || from.arrival.sender() != to.arrival.sender();
    const std::int64_t period = std::lcm<std::int64_t>(8, samples_.cell_bits) / 8;
    if (rise % a.step != 0 && (!is_another || scaled % (__int128_t{a.step} * period) != 0)) return max_byte_distance;
    return static_cast<std::int64_t>(
        std::clamp<__int128_t>(scaled / a.step + b.offset - a.offset, -max_byte_distance, max_byte_distance));
  }

  /// Packets that overlap are 0 apart, and one that follows straight on is 1.
  std::int64_t distance(const Packet& from, const Packet& to, std::int64_t /*expected*/) const override {
    const std::int64_t bytes = bytes_apart(from, to);
    const std::int64_t between = std::abs(bytes) - (bytes < 0 ? to : from).payload_bytes;
    if (between < 0) return 0;
    const std::int64_t beyond = std::max<std::int64_t>(0, between - near_heaps * from.heap.full_bytes);
    const std::int64_t packets =
        between == 0 ? 1 : std::min(2 + beyond / std::max(from.payload_bytes, to.payload_bytes), max_distance);
    return bytes < 0 ? -packets : packets;
  }

  /// Senders share the clock of `time`, but each counts its own heaps.
  std::uint64_t sent_before(const Packet& packet) const override {
    if (format_.time) return UINT64_MAX;
    return (packet.count * packet.heap.full_bytes + packet.heap.offset) / packet.payload_bytes;
  }

 private:
  SpeadFormat format_;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<Protocol> spead_protocol(const SpeadFormat& format, const PacketSamples& samples) {
  return std::make_unique<SpeadProtocol>(format, samples);
}

}  // namespace millrace
