#include "lib/formats/vdif/vdif_file_search.hpp"

#include <cmath>
#include <utility>

namespace millrace {
namespace {

/// Finding where a group lies takes a few hundred reads, which this many packets share.
constexpr std::int64_t min_group_packets = 512;

}  // namespace

VdifFileSearch::VdifFileSearch(const VdifPackets& packets, const VdifSurvey& survey)
    : packets_(packets),
      survey_(survey),
      group_slots_(std::max<std::int64_t>(1, std::max(survey.window, min_group_packets) / survey.threads())) {}

void VdifFileSearch::find(std::int64_t slot, ByteInput& input, FrameLocation& location) {
  // The last slot's group answers for whatever follows it in the file.
  if (slot + 1 < survey_.slots && find_in_order(slot, input, location.offsets)) return;
  const std::shared_ptr<Group> group = share_group(slot / group_slots_);
  location.keeps_alive = group;
  const std::scoped_lock lock(group->mutex);
  if (group->table.empty()) group->table = tabulate_and_check(input, slot / group_slots_);
  location.offsets.resize(survey_.threads());
  for (std::int64_t plane = 0; plane < survey_.threads(); ++plane) {
    const std::int64_t index = group->table[slot % group_slots_ * survey_.threads() + plane];
    location.offsets[plane] = index == absent ? absent : packets_.samples_offset(index);
  }
}

bool VdifFileSearch::find_in_order(std::int64_t slot, ByteInput& input, std::vector<std::int64_t>& offsets) const {
  offsets.assign(survey_.threads(), absent);
  for (std::int64_t index = slot * survey_.threads(); index < (slot + 1) * survey_.threads(); ++index) {
    const std::optional<VdifPacket> packet = survey_.read_checked(input, packets_, index);
    if (!packet || !packet->is_sound() || survey_.slot_of(*packet) != slot) return false;
    if (std::exchange(offsets[survey_.plane_of(*packet)], packets_.samples_offset(index)) != absent) return false;
  }
  return true;
}

std::shared_ptr<VdifFileSearch::Group> VdifFileSearch::share_group(std::int64_t group) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Group> shared = groups_[group].lock();
  if (shared) return shared;
  groups_[group] = shared = std::make_shared<Group>();
  std::erase_if(groups_, [](const auto& entry) { return entry.second.expired(); });
  return shared;
}

/// Roughly the index at which a group starts. It is exact beside a slot that is in order, so a group that is never
/// tabulated has nothing else in its stretch.
std::int64_t VdifFileSearch::boundary(ByteInput& input, std::int64_t group) const {
  const std::int64_t slot = group * group_slots_;
  if (slot == 0) return 0;
  if (slot >= survey_.slots) return packets_.count();
  const std::int64_t guess = slot * survey_.threads();
  for (const std::int64_t back : {0, 1}) {
    const std::optional<VdifPacket> packet = packets_.read(input, guess - back);
    if (packet && packet->is_sound() && survey_.slot_of(*packet) == slot - back) return guess;
  }
  return packets_.partition(input, [&](const VdifPacket& packet) { return survey_.slot_of(packet) < slot; });
}

std::size_t VdifFileSearch::entry_of(const VdifPacket& packet) const {
  return survey_.slot_of(packet) % group_slots_ * survey_.threads() + survey_.plane_of(packet);
}

/// Looks through the stretch, and then up to a window away on both sides for what is still missing.
VdifFileSearch::Table VdifFileSearch::tabulate(ByteInput& input, std::int64_t group, Stretch stretch,
                                               const OnOutsider& on_outsider) const {
  const std::int64_t first = group * group_slots_;
  const std::int64_t slots = std::min(group_slots_, survey_.slots - first);
  Table table(slots * survey_.threads(), absent);
  std::int64_t missing = std::ssize(table);
  const auto look_at = [&](std::int64_t index) {
    const std::optional<VdifPacket> packet = survey_.read_checked(input, packets_, index);
    if (!packet || !packet->is_sound()) return;
    const std::int64_t place = survey_.slot_of(*packet) - first;
    if (place < 0 || place >= slots) {
      if (on_outsider && index >= stretch.begin && index < stretch.end) on_outsider(*packet, index);
      return;
    }
    // Of two with one time stamp, the one further from its place is the stray.
    const std::int64_t expected = stretch.begin + (stretch.end - stretch.begin) * place / slots;
    std::int64_t& entry = table[entry_of(*packet)];
    if (entry == absent) --missing;
    if (entry == absent || std::abs(index - expected) < std::abs(entry - expected)) entry = index;
  };
  for (std::int64_t index = stretch.begin; index < stretch.end; ++index) look_at(index);
  for (std::int64_t step = 0; step < survey_.window && missing > 0; ++step) {
    look_at(stretch.end + step);
    look_at(stretch.begin - 1 - step);
  }
  return table;
}

VdifFileSearch::Table VdifFileSearch::tabulate_and_check(ByteInput& input, std::int64_t group) const {
  std::map<std::int64_t, std::int64_t> boundaries;
  const auto start_of = [&](std::int64_t which) {
    if (!boundaries.contains(which)) boundaries[which] = boundary(input, which);
    return boundaries[which];
  };
  std::int64_t other_group = -1;
  Table other_table;
  std::int64_t stale = 0;
  const auto check = [&](const VdifPacket& packet, std::int64_t index) {
    const std::int64_t slot = survey_.slot_of(packet);
    const std::int64_t its = slot / group_slots_;
    const bool is_inside = slot >= 0 && slot < survey_.slots;
    // The side that faces this group is known already, and nearly always settles it.
    if (is_inside && (its < group ? index < start_of(its + 1) + survey_.window && index >= start_of(its + 1)
                                  : index >= start_of(its) - survey_.window && index < start_of(its))) {
      return;
    }
    if (slot < group * group_slots_ && ++stale > survey_.window) fail_for_going_back(packets_, index);
    if (is_inside && std::exchange(other_group, its) != its)
      other_table = tabulate(input, its, {start_of(its), start_of(its + 1)}, nullptr);
    // A time that is not next to the recording's is junk, and a second copy of a packet is not needed.
    const bool is_near = slot >= -survey_.window && slot < survey_.slots + survey_.window;
    if (is_inside ? other_table[entry_of(packet)] == absent : is_near) survey_.fail_for_order(packet, index);
  };
  return tabulate(input, group, {start_of(group), start_of(group + 1)}, check);
}

}  // namespace millrace
