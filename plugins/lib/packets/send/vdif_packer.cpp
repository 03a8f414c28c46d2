#include <cmath>

#include "lib/description/utc.hpp"
#include "lib/formats/vdif/vdif_framing.hpp"
#include "lib/packets/send/packer.hpp"

namespace millrace {
namespace {

class VdifPacker final : public Packer {
 public:
  VdifPacker(Stream stream, const VdifFraming& framing)
      : stream_(std::move(stream)),
        framing_(framing),
        frames_(framing.frames),
        codes_(frames_ * framing.threads * framing.values()) {}

  std::int64_t chunk_bytes() const override { return frames_ * stream_.frame_bytes(); }

  std::int64_t threads() const override { return framing_.threads; }

  /// A packet starts at a whole number of packets into a second.
  std::int64_t place(const Timebase& timebase, std::int64_t offset, std::optional<std::int64_t> jump) override {
    if (timebase.frame_rate != stream_.frame_rate)
      fail("the rate changes to ", timebase.frame_rate, " Hz at frame ", timebase.position, ", which VDIF cannot say");
    const std::int64_t frame_bytes = stream_.frame_bytes();
    if (jump && *jump >= 0) return offset + *jump * frame_bytes;
    const std::int64_t frame = jump ? first_ * frames_ + offset / frame_bytes + *jump : set_epoch(timebase.time_ns);
    if (frame < 0) fail("the time goes back to before the VDIF epoch that the stream began in");
    next_first_ = frame / frames_ - whole_chunks(offset) / chunk_bytes();
    return whole_chunks(offset) + frame % frames_ * frame_bytes;
  }

  void announce(const Timebase& /*timebase*/, std::int64_t /*offset*/, DatagramSender& /*sender*/) override {
    first_ = next_first_;
  }

  std::int64_t pack(const PacketChunk& chunk, DatagramSender& sender) override {
    const std::span samples(reinterpret_cast<const float*>(chunk.bytes.data()), chunk.bytes.size() / sizeof(float));
    const int bits = framing_.stored.bits();
    quantise_for_vdif(samples, bits, codes_.data());
    std::fill(codes_.begin() + std::ssize(samples), codes_.end(), 1 << (bits - 1));
    for (std::int64_t thread = 0; thread < framing_.threads; ++thread) {
      // No code stands for zero, so one lost frame makes the packet invalid.
      framing_.write_packet(sender.add(framing_.packet_bytes()), codes_.data(), epoch_, first_ + chunk.number, thread,
                            chunk.lost_bytes[thread] > 0);
    }
    return frames_ - std::ssize(chunk.bytes) / stream_.frame_bytes();
  }

 private:
  /// The epoch is the half-year that it starts in. Returns the frames since.
  std::int64_t set_epoch(std::int64_t start_ns) {
    const bool is_known = start_ns >= from_date(2000, 1, 1, 0);
    const std::int64_t start = is_known ? start_ns : now_ns();
    epoch_ = vdif_epoch_of(start);
    const std::int64_t since = start - vdif_epoch_start_ns(epoch_);
    const std::int64_t frame = std::llround(static_cast<long double>(since) / ns_per_second * stream_.frame_rate);
    return is_known ? frame : frame - frame % frames_;
  }

  Stream stream_;
  VdifFraming framing_;
  std::int64_t frames_;  ///< In a packet.
  std::vector<std::uint8_t> codes_;
  int epoch_ = 0;
  std::int64_t first_ = 0;  ///< Packets from the epoch to chunk 0.
  std::int64_t next_first_ = 0;
};

}  // namespace

std::unique_ptr<Packer> vdif_packer(const PackerParams& params, Setup& setup) {
  const Stream stream =
      setup.input_as(setup.input().dtype.is_complex() ? dtype_of<std::complex<float>>() : dtype_of<float>());
  VdifFraming framing(stream, params.dtype.value_or(Dtype{(stream.dtype.code & MR_COMPLEX) | MR_UNSIGNED | 8U}));
  framing.frames = framing.possible_frames(params.payload_bytes, usual_payload_bytes)[0];
  return std::make_unique<VdifPacker>(stream, framing);
}

}  // namespace millrace
