// Decides what the packets that a Sequencer holds back show: nothing, a gap, or a restart.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "lib/packets/receive/sequencer.hpp"

namespace millrace {
namespace {

/// The most packets of one SPEAD heap that are held as misfits.
constexpr std::int64_t max_misfits_of_heap = 16384;
/// A stream's last heap is believed after a gap of up to this many.
constexpr std::int64_t short_jump_heaps = 16;
/// A start that takes no packet may be followed by one at a better place, but not this often.
constexpr int max_vain_starts = 2;

}  // namespace

Sequencer::Misfit Sequencer::classify(const Packet& packet, std::int64_t slot, const char* payload) const {
  if (!has_fitting_length(packet)) return Misfit::size;
  return slot >= end_ ? Misfit::ahead : classify_behind(packet, slot, payload);
}

void Sequencer::reject_misfit(const MisfitPacket& held) {
  if (held.misfit == Misfit::late) return void(++counts_.late);
  if (held.misfit == Misfit::duplicate) return void(++counts_.duplicate);
  counts_.reject(held.misfit == Misfit::size ? other_length : count_out_of_range);
}

/// The packets of one SPEAD heap agree however wild it is, so they count as one witness.
bool Sequencer::are_misfits_of_one_heap() const {
  const Packet& newest = misfits_.back().packet;
  return newest.heap.bytes > 0 && misfits_.end()[-misfit_run_].packet.count == newest.count;
}

/// Holds a misfit, and accepts the latest run of them if it is long enough.
void Sequencer::hold_misfit(const Packet& packet, std::int64_t slot, const char* payload) {
  const Misfit misfit = classify(packet, slot, payload);
  misfit_run_ = misfit_run_ > 0 && stray_filter_.are_near(misfits_.back().packet, packet) ? misfit_run_ + 1 : 1;
  misfits_.push_back({{packet, payload}, misfit, arrivals_});
  const bool is_likely =
      misfit == Misfit::ahead &&
      (packets_in(slot - end_) <= short_jump_packets || misfits_.end()[-misfit_run_].packet.drops.count > 0 ||
       clock_check_.pause_matches(last_, packet, packets_in(slot - last_slot_)));
  // A whole batch may come late or twice.
  const std::int64_t needed =
      misfit == Misfit::late || misfit == Misfit::duplicate ? near_packets_ + 1 : restart_packets;
  const std::int64_t heap_packets = std::min(packets_in(packet.heap.bytes), max_misfits_of_heap);
  if (misfit_run_ >= (is_likely ? 2 : needed) && (misfit != Misfit::size || policy_.payload_bytes == 0) &&
      !are_misfits_of_one_heap()) {
    accept_misfits();
  } else if (std::ssize(misfits_) > near_packets_ + restart_packets + heap_packets) {
    reject_misfit(misfits_.front());
    misfits_.pop_front();
    misfit_run_ = std::min(misfit_run_, std::ssize(misfits_));
  }
}

/// Whether a count that is this many packets ahead has gone on through a gap, rather than started again.
bool Sequencer::is_outage(const Packet& packet, std::int64_t packets) const {
  // A first packet that none has followed may have been a stray after all.
  if (packets >= max_distance / 2 || (began_alone_ && last_slot_ == first_slot_)) return false;
  if (packets <= short_jump_packets || packet.drops.count > 0 || clock_check_.pause_matches(last_, packet, packets))
    return true;
  const bool is_from_zero = protocol_.sent_before(packet) < restart_packets && packet.count < last_.count;
  return packets <= longest_outage_packets && !is_from_zero;
}

/// Moves the latest run of misfits to the backlog, to be taken again. After a gap that is filled at once they continue
/// the sequence. After anything else the sequencer is suspended.
void Sequencer::accept_misfits() {
  const Packet first = misfits_.end()[-misfit_run_].packet;
  const Packet newest = misfits_.back().packet;
  protocol_.check_break(last_, first);
  const bool is_ahead = misfits_.back().misfit == Misfit::ahead;
  const std::int64_t slots = slot_of(first) - end_;
  const std::int64_t packets = packets_in(slots);
  // Where a count wraps within the run, its first may be in step with the sequence and its newest have no place in it.
  const bool has_place = packets_in(slot_of(newest) - end_) < max_distance / 2;
  const bool is_known = is_ahead && has_place && is_outage(first, packets);
  const bool stops =
      !is_known || packets > max_gap() || !believes_jump(packets * payload_bytes_, first.drops.count > 0);
  if (stops && vain_starts_ >= max_vain_starts && taken_bytes_ == taken_at_start_) {
    // The same packets would lead to the same start again, for ever.
    for (; !misfits_.empty(); misfits_.pop_front()) reject_misfit(misfits_.front());
    misfit_run_ = 0;
    return;
  }
  if (!stops) accepted_end_ = slot_of(newest) + slots_in(near_packets_);
  SocketDrops drops;
  for (std::int64_t back = 0; !misfits_.empty(); ++back, misfits_.pop_back()) {
    MisfitPacket& held = misfits_.back();
    const bool goes_with_it = is_ahead && held.misfit == Misfit::ahead && stray_filter_.are_near(held.packet, newest);
    if (back >= misfit_run_ && !goes_with_it) {
      reject_misfit(held);
      continue;
    }
    if (stops && held.packet.drops.count > 0) {
      drops = {drops.count + held.packet.drops.count, held.packet.drops.cause};
      held.packet.drops = {};
    }
    backlog_.push_front(std::move(held));
  }
  misfit_run_ = 0;
  if (!stops) return;
  suspend(is_known ? std::optional(Jump{first, slots * slot_bytes_}) : std::nullopt, drops);
  has_jumped_ = is_ahead;
}

/// Whether a packet is the next by its count, but has a stamp that no early or late packet would have.
bool Sequencer::may_have_wild_stamp(const Packet& packet, std::int64_t slot, const char* payload) {
  if (slot == last_slot_ + 1 || packet.is_time_checked || !protocol_.skips_turns(last_, packet)) return false;
  return protocol_.is_between_turns(last_, packet) ||
         (slot >= end_ ? is_far_ahead(packet, slot)
                       : slot < committed_ && classify(packet, slot, payload) == Misfit::out_of_range);
}

bool Sequencer::enters_time_check(const Packet& packet, std::int64_t slot, const char* payload) {
  if (packet.payload_bytes != payload_bytes_) return false;
  is_time_off_ = needs_time_check(packet, slot);
  may_be_wild_ = may_have_wild_stamp(packet, slot, payload);
  return is_time_off_ || may_be_wild_;
}

void Sequencer::hold_for_time_check(const Packet& packet, const char* payload) {
  ++progress_;
  time_check_.emplace_back(packet, payload);
  if (packets_in_time_check() >= time_check_length()) decide_time_check();
}

/// A packet that has overtaken others across a jump looks wild too. But then another has the place that its count
/// gives, or its stamp fits a hole among those that came after it.
void Sequencer::mend_wild_stamp() {
  Packet& first = time_check_.front().packet;
  bool is_passed = false;
  bool has_room = protocol_.packets_between(last_, first) > 0;
  for (const HeldPacket& held : time_check_ | std::views::drop(1)) {
    if (slot_of(held.packet) == last_slot_ + 1) return;
    const double apart = protocol_.packets_between(first, held.packet);
    is_passed |= apart > 0;
    has_room &= std::abs(apart) > 0.75;
  }
  if (is_passed && has_room) return;
  protocol_.mend_stamp(last_, first, time_check_[1].packet);
  is_time_off_ = needs_time_check(first, slot_of(first));
}

/// A jump makes the holes before it final, so if there may be any, their packets are waited for as long as ever.
std::int64_t Sequencer::time_check_length() const {
  const Packet& first = time_check_.front().packet;
  const bool is_next = slot_of(first) == end_;
  const bool may_wait = std::isfinite(protocol_.packets_between(last_, first)) && (committed_ < end_ || !is_next);
  return std::max(ClockCheck::lasting_packets, may_wait ? reorder_ + 1 : 0);
}

/// Moves the packets that were sent before the time check's first to its front. False if there are none.
bool Sequencer::bring_forward_earlier_packets() {
  const Packet first = time_check_.front().packet;
  const std::int64_t first_slot = slot_of(first);
  const auto is_earlier = [&](const HeldPacket& held) {
    const std::int64_t slot = slot_of(held.packet);
    if (slot > first_slot || !(protocol_.packets_between(held.packet, first) > 0)) return false;
    // A wild stamp can be mended only where it came.
    return slot >= committed_ || classify(held.packet, slot, held.payload.data()) != Misfit::out_of_range;
  };
  return std::ranges::stable_partition(time_check_, is_earlier).begin() != time_check_.begin();
}

/// Suspends the sequencer, unless the times of the packets in the time check were only jitter.
void Sequencer::judge_time_check() {
  Packet& first = time_check_.front().packet;
  // This step may be what shows how the stamps are rounded, or that the rate is wrong.
  protocol_.learn_from_jump(last_, first);
  const std::int64_t slot = slot_of(first);
  const ClockCheck::Result result = clock_check_.judge(last_, time_check_, slot - last_slot_);
  if (result.kind != ClockCheck::Result::Kind::jitter) {
    const double packets = static_cast<double>(slot - end_) + result.packets;
    const bool is_known = result.kind == ClockCheck::Result::Kind::jump &&
                          packets >= static_cast<double>(last_slot_ + 1 - end_) &&
                          packets < static_cast<double>(max_distance) / 4 && is_outage(first, std::llround(packets));
    const SocketDrops drops = std::exchange(first.drops, {});
    suspend(is_known ? std::optional(Jump{first, whole_frames(packets, payload_bytes_), true}) : std::nullopt, drops);
  }
}

/// Moves the packets in the time check to the backlog.
void Sequencer::decide_time_check() {
  if (may_be_wild_ && packets_in_time_check() > 1) mend_wild_stamp();
  // Earlier packets may lie before the jump, so they are taken first, and the check then begins again.
  if (!is_time_off_ || !bring_forward_earlier_packets()) {
    if (is_time_off_) judge_time_check();
    time_check_.front().packet.is_time_checked = true;
  }
  for (; !time_check_.empty(); time_check_.pop_back()) backlog_.push_front(std::move(time_check_.back()));
}

void Sequencer::end_time_check() {
  while (flush_backlog() && !time_check_.empty()) decide_time_check();
}

void Sequencer::decide_held_packets() {
  end_time_check();
  if (!running_ || misfit_run_ < 2 || !backlog_.empty()) return;
  const Misfit misfit = misfits_.back().misfit;
  const bool is_new = misfit == Misfit::out_of_range || (misfit == Misfit::size && policy_.payload_bytes == 0);
  if (misfit != Misfit::ahead && (!is_new || misfit_run_ < 3)) return;
  if (const Packet& first = misfits_.end()[-misfit_run_].packet; are_misfits_of_one_heap()) {
    const std::int64_t longest = slots_in(short_jump_packets) + short_jump_heaps * last_.heap.full_bytes;
    if (misfit != Misfit::ahead || (slot_of(first) - end_ > longest && first.drops.count == 0)) return;
  }
  accept_misfits();
  end_time_check();
}

/// The stream's last packet may be short, or come after a long gap, with no second one to confirm it.
bool Sequencer::place_last() {
  const auto last = std::ranges::find_if(misfits_, [&](const MisfitPacket& held) {
    const std::int64_t ahead = packets_in(slot_of(held.packet) - end_);
    const bool is_short = held.misfit == Misfit::size && held.packet.payload_bytes < payload_bytes_ && ahead == 0;
    return is_short || (held.misfit == Misfit::ahead && ahead >= 0 && ahead <= std::min(short_jump_packets, max_gap()));
  });
  if (last == misfits_.end()) return true;
  const HeldPacket& held = *last;
  const std::int64_t slot = slot_of(held.packet);
  if (!open_slots(slot, held.packet.drops.cause) || !commit_to(slot) ||
      filled_ + held.packet.payload_bytes > window_.end)
    return false;
  if (held.packet.is_invalid) {
    fill_to(filled_ + held.packet.payload_bytes);
  } else {
    store(filled_, held.payload.data(), held.packet.payload_bytes);
    if (held.packet.reports_loss) flag_next(held.packet.payload_bytes);
    filled_ += held.packet.payload_bytes;
  }
  base_ += held.packet.payload_bytes;
  misfits_.erase(last);
  return true;
}

}  // namespace millrace
