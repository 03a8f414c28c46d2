#include "lib/formats/vdif/vdif_reader.hpp"

#include "lib/description/meta.hpp"
#include "lib/description/utc.hpp"
#include "lib/formats/vdif/vdif_file_search.hpp"
#include "lib/formats/vdif/vdif_first_packet.hpp"
#include "lib/formats/vdif/vdif_pipe_search.hpp"

namespace millrace {
namespace {

Meta station_meta(int station) {
  const std::string code{static_cast<char>(station >> 8), static_cast<char>(station)};
  if (code[0] >= '0' && code[0] <= 'z' && code[1] >= ' ' && code[1] <= 'z') return {{"telescope", code}};
  return station != 0 ? Meta{{"vdif", {{"station", station}}}} : Meta();
}

class VdifLayout final : public FrameLayout {
 public:
  VdifLayout(ByteInput& input, const ReaderContext& context)
      : packets_(input),
        survey_(input, packets_, context),
        file_search_(packets_, survey_),
        pipe_search_(packets_, survey_),
        packet_frames_(packets_.model().frames()),
        packet_bytes_(packets_.model().bytes()) {}

  void describe(FileHeader& header) const {
    header.encoding = packets_.model().encoding(survey_.threads());
    Stream& stream = header.stream;
    stream.axes = squeezed({{survey_.threads(), {}}, {packets_.model().channels(), {}}});
    if (const int bits = packets_.model().stored().bits(); bits < 8) stream.value_bits = bits;
    stream.frame_rate = static_cast<double>(survey_.per_second * packet_frames_);
    stream.start_ns =
        frames_later(survey_.origin.utc_ns(), survey_.origin.number() * packet_frames_, stream.frame_rate);
    add_meta(stream, station_meta(packets_.model().station()));
  }

  std::int64_t frames() const override { return survey_.slots < 0 ? survey_.slots : survey_.slots * packet_frames_; }
  std::int64_t cells_per_word() const override { return packets_.model().cells_per_word(); }

  ReadLosses losses(std::int64_t bytes, std::int64_t frames) const override {
    const std::int64_t surplus = bytes / packet_bytes_ - frames / packet_frames_ * survey_.threads();
    return {bytes % packet_bytes_ + std::max<std::int64_t>(0, surplus) * packet_bytes_, 0};
  }

  bool find(std::int64_t frame, ByteInput& input, FrameLocation& location) override {
    const std::int64_t slot = frame / packet_frames_;
    std::int64_t slots = 1;
    if (input.is_pipe()) {
      slots = pipe_search_.find(slot, input, location);
    } else {
      if (slot >= survey_.slots) return false;
      file_search_.find(slot, input, location);
    }
    location.first = slot * packet_frames_;
    location.frames = slots * packet_frames_;
    return slots > 0;
  }

 private:
  VdifPackets packets_;
  VdifSurvey survey_;
  VdifFileSearch file_search_;
  VdifPipeSearch pipe_search_;
  std::int64_t packet_frames_;  ///< Frames in a packet.
  std::int64_t packet_bytes_;   ///< Bytes in a packet.
};

}  // namespace

bool seems_vdif(ByteInput& input) {
  const VdifPacket first(input.bytes(0, VdifPacket::max_header_bytes));
  // No datagram is longer, and a pipe should not be waited on for more.
  constexpr std::int64_t max_bytes = 1 << 16;
  if (first.bytes() > first.header_bytes() && first.bytes() <= max_bytes &&
      first.may_lead_to(VdifPacket(input.bytes(first.bytes(), VdifPacket::max_header_bytes)))) {
    return true;
  }
  return !first.is_sound() && !input.is_pipe() && find_sound_vdif_packet(input, 2 * max_bytes);
}

bool is_surely_vdif(ByteInput& input) {
  VdifPacket last(input.bytes(0, VdifPacket::max_header_bytes));
  if (last.bytes() < 2 * VdifPacket::max_header_bytes) return false;
  for (std::int64_t count = 1; count < 8; ++count) {
    const VdifPacket next(input.bytes(count * last.bytes(), VdifPacket::max_header_bytes));
    const bool counts_on =
        next.second() == last.second() ? std::abs(next.number() - last.number()) <= 1 : next.number() == 0;
    if (!last.may_lead_to(next) || !counts_on || next.station() != last.station()) return false;
    last = next;
  }
  return true;
}

FileHeader read_vdif(ByteInput& input, const ReaderContext& context) {
  auto layout = std::make_unique<VdifLayout>(input, context);
  FileHeader header;
  layout->describe(header);
  header.layout = std::move(layout);
  return header;
}

}  // namespace millrace
