#include <algorithm>
#include <cstring>

#include "lib/packets/send/packer.hpp"

namespace millrace {
namespace {

class CounterPacker final : public Packer {
 public:
  CounterPacker(const PacketFraming& framing, std::int64_t payload_bytes, std::int64_t frame_bytes)
      : framing_(framing), payload_bytes_(payload_bytes), frame_bytes_(frame_bytes) {}

  std::int64_t chunk_bytes() const override { return payload_bytes_; }

  std::int64_t place(const Timebase& /*timebase*/, std::int64_t offset, std::optional<std::int64_t> jump) override {
    return offset + (counts() ? std::max<std::int64_t>(jump.value_or(0), 0) * frame_bytes_ : 0);
  }

  std::int64_t pack(const PacketChunk& chunk, DatagramSender& sender) override {
    // The only way to tell the receiver of a loss is to leave out a packet number.
    if (counts() && chunk.lost_bytes[0] == std::ssize(chunk.bytes)) return 0;
    char* const header = sender.add(framing_.header_bytes, chunk.bytes);
    std::memset(header, 0, framing_.header_bytes);
    const int bytes = counts() ? framing_.counter_bytes : 0;
    const std::uint64_t number = framing_.counter_first.value_or(0) + chunk.number;
    for (int i = 0; i < bytes; ++i)
      header[framing_.counter_offset + (framing_.counter_big_endian ? bytes - 1 - i : i)] =
          static_cast<char>(number >> (8 * i));
    return 0;
  }

 private:
  bool counts() const { return framing_.protocol == "counter"; }

  const PacketFraming& framing_;
  std::int64_t payload_bytes_;
  std::int64_t frame_bytes_;
};

}  // namespace

std::unique_ptr<Packer> counter_packer(const PacketFraming& framing, const PackerParams& params, Setup& setup) {
  const Stream stream = setup.input();
  if (params.dtype.value_or(stream.dtype) != stream.dtype)
    throw ParamError("dtype", framing.protocol, " sends the stream as it is, which is ", stream.dtype,
                     "; put a convert in front");
  // Whole frames if they fit, so that a receiver can join at any packet.
  const std::int64_t whole = stream.frame_bytes() <= usual_payload_bytes ? stream.frame_bytes() : stream.dtype.bytes();
  return std::make_unique<CounterPacker>(framing, params.payload_bytes.value_or(usual_payload_bytes / whole * whole),
                                         stream.frame_bytes());
}

}  // namespace millrace
