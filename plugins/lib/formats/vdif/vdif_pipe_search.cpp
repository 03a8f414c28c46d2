#include "lib/formats/vdif/vdif_pipe_search.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_holes_per_plane = 1024;
constexpr std::size_t max_early_packets = 1 << 16;

}  // namespace

/// What comes just before the start is left out as a hole is.
VdifPipeSearch::VdifPipeSearch(const VdifPackets& packets, const VdifSurvey& survey)
    : packets_(packets), survey_(survey), holes_(survey.threads(), {Hole{-survey.window, 0}}) {}

std::int64_t VdifPipeSearch::find(std::int64_t slot, ByteInput& input, FrameLocation& location) {
  skip_earlier(input, slot);
  location.needed_from = std::max<std::int64_t>(0, near_ - survey_.window) * packets_.model().bytes();
  const std::int64_t gap = gather(input, slot, location.offsets);
  const bool has_ended = gap == INT64_MAX;
  if (!has_ended && gap > survey_.max_gap())
    fail("its time stamps jump after ", slot * packets_.model().frames(), " samples");
  if (const std::int64_t number = survey_.origin.number() + slot;
      survey_.may_be_half && !has_ended && 2 * number <= survey_.per_second && number + gap >= survey_.per_second) {
    fail("its first second has only half the frames that its header's rate gives; set sample_rate, to ",
         packets_.model().sample_rate() / 2, " if none was lost");
  }
  const std::int64_t slots = has_ended ? survey_.window : std::max<std::int64_t>(gap, 1);
  for (std::int64_t plane = 0; plane < survey_.threads(); ++plane) {
    if (location.offsets[plane] == absent) note_hole(plane, {slot, slot + slots});
  }
  for (; !early_.empty() && early_.begin()->first.first < slot + slots; early_.erase(early_.begin())) {
    const auto& [packet, index] = early_.begin()->second;
    if (was_filled(packet)) survey_.fail_for_order(packet, index);
  }
  return has_ended ? 0 : slots;
}

/// Moves on to the first packet of this slot or a later one. Packets with a stray time stamp are passed over.
void VdifPipeSearch::skip_earlier(ByteInput& input, std::int64_t slot) {
  for (std::int64_t stale = 0;; ++near_) {
    const std::optional<VdifPacket> packet = survey_.read_checked(input, packets_, near_);
    if (!packet) return;
    if (!packet->is_sound()) continue;
    const std::int64_t its = survey_.slot_of(*packet);
    stale = its < slot - 2 * survey_.window ? stale + 1 : 0;
    if (stale > survey_.window) fail_for_going_back(packets_, near_);
    if (its < slot) {
      if (was_filled(*packet)) survey_.fail_for_order(*packet, near_);
      continue;
    }
    if (its - slot < survey_.window) return;
    if (its - survey_.slot_of(packets_.typical(input, near_, near_ + survey_.window).value()) < survey_.window) return;
    early_.try_emplace({its, survey_.plane_of(*packet)}, *packet, near_);
    if (early_.size() > max_early_packets) early_.erase(std::prev(early_.end()));
  }
}

/// Finds the offsets of a slot's packets. Returns how far ahead the first slot with any packet is, or INT64_MAX.
std::int64_t VdifPipeSearch::gather(ByteInput& input, std::int64_t slot, std::vector<std::int64_t>& offsets) const {
  const std::int64_t threads = survey_.threads();
  offsets.assign(threads, absent);
  std::int64_t found = 0;
  std::int64_t gap = INT64_MAX;
  const auto look_at = [&](std::int64_t index) {
    const std::optional<VdifPacket> packet = survey_.read_checked(input, packets_, index);
    if (!packet || packet->is_fill() || !packet->is_like(packets_.model())) return;
    const std::int64_t ahead = survey_.slot_of(*packet) - slot;
    if (ahead >= 0 && (ahead <= survey_.max_gap() || packet->is_sound())) gap = std::min(gap, ahead);
    if (ahead != 0 || packet->is_invalid()) return;
    std::int64_t& offset = offsets[survey_.plane_of(*packet)];
    if (offset != absent) return;
    offset = packets_.samples_offset(index);
    ++found;
  };
  // In an orderly recording the first few are all that it takes.
  for (std::int64_t step = 0; step < survey_.window && found < threads; ++step) {
    look_at(near_ + step);
    if (step + 1 >= threads && found < threads) look_at(near_ + threads - 2 - step);
  }
  return gap;
}

void VdifPipeSearch::note_hole(std::int64_t plane, Hole hole) {
  std::deque<Hole>& holes = holes_[plane];
  if (holes.back().end >= hole.first) {
    holes.back().end = hole.end;
  } else {
    holes.push_back(hole);
  }
  if (holes.size() <= max_holes_per_plane) return;
  // Joining the oldest two can only make a second copy of an old packet pass for a late one.
  holes[1].first = holes[0].first;
  holes.pop_front();
}

bool VdifPipeSearch::was_filled(const VdifPacket& packet) const {
  const std::deque<Hole>& holes = holes_[survey_.plane_of(packet)];
  const std::int64_t slot = survey_.slot_of(packet);
  const auto hole = std::ranges::upper_bound(holes, slot, {}, &Hole::end);
  return hole != holes.end() && hole->first <= slot;
}

}  // namespace millrace
