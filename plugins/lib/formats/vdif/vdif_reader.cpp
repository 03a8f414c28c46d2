#include "lib/formats/vdif/vdif_reader.hpp"

#include "lib/formats/utc.hpp"
#include "lib/formats/vdif/vdif_survey.hpp"

namespace millrace {
namespace {

/// In a file, the search starts afresh at each multiple of this many slots and goes on from slot to
/// slot. So what is found in a damaged one does not depend on where a block happens to begin.
constexpr std::int64_t anchor_slots = 64;

class VdifLayout final : public FrameLayout {
 public:
  VdifLayout(ByteInput& input, const ReaderContext& context)
      : packets_(input),
        survey_(input, packets_, context),
        packet_frames_(packets_.model().frames()),
        packet_bytes_(packets_.model().bytes()) {}

  void describe(FileHeader& header) const {
    header.encoding = packets_.model().encoding(survey_.threads());
    Stream& stream = header.stream;
    stream.axes = squeezed({{survey_.threads(), {}}, {packets_.model().channels(), {}}});
    stream.frame_rate = static_cast<double>(survey_.per_second * packet_frames_);
    stream.start_ns =
        frames_later(survey_.origin.utc_ns(), survey_.origin.number() * packet_frames_, stream.frame_rate);
  }

  std::int64_t frames() const override { return survey_.slots < 0 ? survey_.slots : survey_.slots * packet_frames_; }
  std::int64_t cells_per_word() const override { return packets_.model().cells_per_word(); }

  ReadLosses losses(std::int64_t bytes, std::int64_t frames) const override {
    const std::int64_t surplus = bytes / packet_bytes_ - frames / packet_frames_ * survey_.threads();
    return {bytes % packet_bytes_ + std::max<std::int64_t>(0, surplus) * packet_bytes_, 0};
  }

  bool find(std::int64_t frame, ByteInput& input, FrameLocation& location) override {
    const std::int64_t slot = frame / packet_frames_;
    if (input.is_pipe())
      return gather(input, slot, skip_earlier(input, std::max<std::int64_t>(location.hint, 0), slot), location);
    if (slot >= survey_.slots) return false;
    const std::int64_t anchor = slot - slot % anchor_slots;
    const std::int64_t before = location.first / packet_frames_;
    const bool goes_on = location.hint >= 0 && before >= anchor && before < slot;
    gather(input, slot, skip_earlier(input, goes_on ? location.hint : bisect(input, anchor), slot), location);
    // A gap ends at the next anchor too.
    location.frames = std::clamp(location.frames, packet_frames_, (anchor + anchor_slots - slot) * packet_frames_);
    return true;
  }

 private:
  /// Reads the header of the packet with this index, and checks it against the survey.
  std::optional<VdifPacket> at(ByteInput& input, std::int64_t index) const {
    const std::optional<VdifPacket> packet = packets_.read(input, index);
    if (!packet || !packet->is_sound()) return packet;
    if (!survey_.planes.contains(packet->thread()))
      fail("thread ", packet->thread(), " first appears at byte ", index * packet_bytes_,
           ", too late to get a place in the stream");
    if (survey_.per_second > 0 ? packet->number() >= survey_.per_second : packet->second() != survey_.origin.second())
      fail("the time stamp at byte ", index * packet_bytes_, " does not fit the rate; give the true sample_rate");
    return packet;
  }

  std::int64_t bisect(ByteInput& input, std::int64_t slot) const {
    const std::optional<VdifPacket> guess = packets_.read(input, slot * survey_.threads());
    if (guess && guess->is_sound() && survey_.slot_of(*guess) == slot) return slot * survey_.threads();
    return packets_.partition(input, [&](const VdifPacket& packet) { return survey_.slot_of(packet) < slot; });
  }

  /// The first index from `index` on whose packet is of this slot or a later one. Packets with a stray time stamp are
  /// passed over.
  std::int64_t skip_earlier(ByteInput& input, std::int64_t index, std::int64_t slot) const {
    for (std::int64_t stale = 0;; ++index) {
      const std::optional<VdifPacket> packet = at(input, index);
      if (!packet) return index;
      if (!packet->is_sound()) continue;
      const std::int64_t its = survey_.slot_of(*packet);
      stale = its < slot - anchor_slots - survey_.window ? stale + 1 : 0;
      if (stale > survey_.window)
        fail("its time stamps go back, before byte ", index * packet_bytes_, "; read each scan by itself");
      if (its < slot) continue;
      if (its - slot < survey_.window) return index;
      if (its - survey_.slot_of(packets_.typical(input, index, index + survey_.window).value()) < survey_.window)
        return index;
    }
  }

  /// Looks for the slot's packets on both sides of `near`. If it has none, the location spans the gap. False if none
  /// follows.
  bool gather(ByteInput& input, std::int64_t slot, std::int64_t near, FrameLocation& location) const {
    const std::int64_t threads = survey_.threads();
    location.first = slot * packet_frames_;
    location.offsets.assign(threads, absent);
    location.hint = near;
    location.needed_from = std::max<std::int64_t>(0, near - survey_.window) * packet_bytes_;
    std::int64_t found = 0;
    std::int64_t gap = INT64_MAX;
    const auto look_at = [&](std::int64_t index) {
      const std::optional<VdifPacket> packet = at(input, index);
      if (!packet || packet->is_fill() || !packet->is_like(packets_.model())) return;
      const std::int64_t ahead = survey_.slot_of(*packet) - slot;
      if (ahead >= 0 && (ahead <= survey_.max_gap() || packet->is_sound())) gap = std::min(gap, ahead);
      if (ahead != 0 || packet->is_invalid()) return;
      std::int64_t& offset = location.offsets[survey_.planes.at(packet->thread())];
      if (offset != absent) return;
      offset = index * packet_bytes_ + packet->header_bytes();
      ++found;
    };
    // In an orderly file the first few are all that it takes.
    for (std::int64_t step = 0; step < survey_.window && found < threads; ++step) {
      look_at(near + step);
      if (step + 1 >= threads && found < threads) look_at(near + threads - 2 - step);
    }
    if (input.is_pipe() && gap != INT64_MAX && gap > survey_.max_gap())
      fail("its time stamps jump after ", location.first, " samples");
    if (const std::int64_t number = survey_.origin.number() + slot; survey_.may_be_half && gap != INT64_MAX &&
                                                                    2 * number <= survey_.per_second &&
                                                                    number + gap >= survey_.per_second) {
      fail("its first second has only half the frames that its header's rate gives; set sample_rate, to ",
           packets_.model().sample_rate() / 2, " if none was lost");
    }
    location.frames = gap == INT64_MAX ? 0 : std::clamp<std::int64_t>(gap, 1, survey_.max_gap()) * packet_frames_;
    return gap != INT64_MAX;
  }

  VdifPackets packets_;
  VdifSurvey survey_;
  std::int64_t packet_frames_;  ///< Frames in a packet.
  std::int64_t packet_bytes_;   ///< Bytes in a packet.
};

}  // namespace

bool seems_vdif(ByteInput& input) {
  const VdifPacket first(input.bytes(0, VdifPacket::max_header_bytes));
  // No datagram is longer, and a pipe should not be waited on for more.
  if (first.bytes() <= first.header_bytes() || first.bytes() > 1 << 16) return false;
  const VdifPacket second(input.bytes(first.bytes(), VdifPacket::max_header_bytes));
  const bool moves_on = second.number() != first.number() || second.thread() != first.thread();
  return second.is_like(first) && moves_on && std::abs(second.second() - first.second()) <= 1;
}

FileHeader read_vdif(ByteInput& input, const ReaderContext& context) {
  auto layout = std::make_unique<VdifLayout>(input, context);
  FileHeader header;
  layout->describe(header);
  header.layout = std::move(layout);
  return header;
}

}  // namespace millrace
