#include "lib/packets/receive/sequencer.hpp"

#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

namespace millrace {
namespace {

/// For this many slots behind the open ones, a duplicate can be told from a late packet.
constexpr std::int64_t history_slots = 4096;
/// A count that jumps further than this has most likely started again, unless there was a pause to match.
constexpr std::int64_t longest_outage_packets = 100'000'000;
/// A difference between time and count has lasted if this many packets show it.
constexpr std::int64_t time_check_packets = 16;

std::uint64_t add_to_fingerprint(std::uint64_t fingerprint, const char* bytes, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) fingerprint = fingerprint << 8U | static_cast<std::uint8_t>(bytes[i]);
  return fingerprint;
}

}  // namespace

Sequencer::Sequencer(std::int64_t index, const ReceiveWindow& window, const ReceivePolicy& policy, PacketCounts& counts,
                     Protocol& protocol)
    : PayloadWriter(index, window, policy, counts),
      protocol_(protocol),
      stray_filter_(protocol, policy, counts),
      clock_check_(protocol),
      reorder_(stray_filter_.reorder()),
      near_packets_(stray_filter_.near_packets()),
      states_(std::bit_ceil(static_cast<std::uint64_t>(reorder_ + history_slots))),
      fingerprints_(states_.size()) {}

std::int64_t Sequencer::next_byte() const {
  const bool may_move = policy_.skips && committed_ < end_;
  return running_ && backlog_.empty() && time_check_.empty() && !may_move ? byte_of(end_) : -1;
}

bool Sequencer::confirm(const Packet& packet, std::int64_t byte) {
  if (byte != next_byte() || packet.payload_bytes != payload_bytes_ || slot_of(packet) != end_ ||
      needs_time_check(packet, end_))
    return false;
  ++arrivals_;
  return place(packet, end_, nullptr);
}

bool Sequencer::offer(const Packet& packet, const char* payload) {
  if (!flush_backlog() || !take(packet, payload)) return false;
  ++arrivals_;
  flush_backlog();
  return true;
}

bool Sequencer::flush_backlog() {
  while (!backlog_.empty()) {
    // Taking it may put others in front.
    HeldPacket held = std::move(backlog_.front());
    backlog_.pop_front();
    if (take(held.packet, held.payload.data())) continue;
    backlog_.push_front(std::move(held));
    break;
  }
  if (!running_) commit_to(end_);
  return backlog_.empty();
}

/// Sends a packet to the stray filter, the time check, its slot or the misfits. False if there is no room for it yet.
bool Sequencer::take(const Packet& packet, const char* payload) {
  if (rejects(packet)) return true;
  if (!running_) {
    if (stray_filter_.has_enough() && window_.planes == 1) return false;
    if (stray_filter_.is_full()) return false;
    ++progress_;
    stray_filter_.add({packet, payload});
    // The time check has shown that it is not a stray.
    if (has_jumped_in_time() && !stray_filter_.is_confirmed()) stray_filter_.confirm();
    return true;
  }
  const std::int64_t slot = slot_of(packet);
  if (!time_check_.empty() || (packet.payload_bytes == payload_bytes_ && needs_time_check(packet, slot))) {
    ++progress_;
    time_check_.emplace_back(packet, payload);
    if (packets_in_time_check() == time_check_packets) decide_time_check();
    return true;
  }
  if (packet.payload_bytes == payload_bytes_) {
    // A gap that the socket reports having caused needs no second packet to confirm it.
    const std::int64_t dropped = packet.drops.count > 0 && packet.drops.count <= max_gap() ? packet.drops.count : 0;
    const bool is_open = slot >= end_ ? slot < std::max(end_ + near_packets_ + dropped, accepted_end_)
                                      : slot >= committed_ && state(slot) < present;
    if (is_open) return place(packet, slot, payload);
    // The packet is the next in its sequence, but the stream has gone on without this sender.
    if (slot < committed_ && slot >= last_slot_ && (slot < 0 || slot > last_slot_)) {
      if ((committed_ - slot) * payload_bytes_ > max_late_bytes_) {
        suspend_here();
        stray_filter_.add({packet, payload});
        // It follows its sequence, so it is not a stray.
        stray_filter_.confirm();
        ++progress_;
        return true;
      }
      ++counts_.late;
      ++progress_;
      taken_bytes_ += payload_bytes_;
      track_latest(packet, slot);
      return true;
    }
  }
  hold_misfit(packet, slot, payload);
  return true;
}

/// Adds holes up to slot `end`, and commits the slots that are then too old to wait for. False if the window is full.
bool Sequencer::open_slots(std::int64_t end, LossCause cause) {
  for (; end_ < end; ++end_) {
    if (!commit_to(end_ - reorder_)) return false;
    state(end_) = static_cast<std::uint8_t>(cause);
  }
  return true;
}

/// Puts a packet in its slot. With no `payload`, the kernel has written it there. False if the window is full.
bool Sequencer::place(const Packet& packet, std::int64_t slot, const char* payload) {
  if (!open_slots(slot + 1, packet.drops.cause) || byte_of(slot + 1) > window_.end) return false;
  if (payload != nullptr) store(byte_of(slot), payload, payload_bytes_);
  state(slot) = packet.is_invalid ? invalid : present;
  std::uint64_t& fingerprint = fingerprints_[slot % std::ssize(fingerprints_)] = 0;
  window_.visit(
      index_, byte_of(slot), std::min<std::int64_t>(payload_bytes_, 8),
      [&](const char* from, std::int64_t count) { fingerprint = add_to_fingerprint(fingerprint, from, count); });
  ++progress_;
  taken_bytes_ += payload_bytes_;
  if (slot >= last_slot_) track_latest(packet, slot);
  while (committed_ < end_ && state(committed_) >= present) commit_to(committed_ + 1);
  return true;
}

void Sequencer::track_tuning(const Packet& packet, std::int64_t slot) {
  // Context may be stamped with a time within the packet that it comes before.
  const std::int64_t stamp = packet.tuning.since_ns != 0 ? protocol_.time_ns(packet) : 0;
  const double frames = static_cast<double>(packet.tuning.since_ns - stamp) * 1e-9 * protocol_.rate_of(packet);
  const bool is_within = tuning_ && stamp != 0 && frames > 0 && frames < protocol_.frames_in(packet);
  pending_tunings_.emplace_back(
      slot, TuningChange{is_within ? window_.byte_of(std::llround(frames)) : 0, packet.tuning, tuning_});
  tuning_ = packet.tuning;
}

/// Makes this the packet that later ones are measured from, and rejects misfits that the sequence has left behind.
void Sequencer::track_latest(const Packet& packet, std::int64_t slot) {
  if (!packet.is_invalid && !(tuning_ && tuning_->is_like(packet.tuning))) track_tuning(packet, slot);
  if (packet.tuning.sample_rate != last_.tuning.sample_rate)
    std::tie(reference_, reference_slot_) = std::pair(packet, slot);
  clock_check_.learn(last_, packet, slot - last_slot_);
  if (slot - reference_slot_ < 16) {
    protocol_.learn(last_, packet, 0);
  } else if (slot / 16 != last_slot_ / 16) {
    protocol_.learn(reference_, packet, slot - reference_slot_);
  }
  last_ = packet;
  last_slot_ = slot;
  misfit_run_ = 0;
  for (; !misfits_.empty() && arrivals_ - misfits_.front().since > reorder_; misfits_.pop_front())
    reject_misfit(misfits_.front());
}

/// Makes the slots before `slot` final, which turns their holes into gaps. False if the window ends first.
bool Sequencer::commit_to(std::int64_t slot) {
  if (filled_ < byte_of(committed_) && !fill_to(byte_of(committed_))) return false;
  for (; committed_ < slot; ++committed_) {
    if (state(committed_) == present) {
      // Only now is its place final, since holes before it may have been left out.
      for (; !pending_tunings_.empty() && pending_tunings_.front().first <= committed_; pending_tunings_.pop_front())
        tuning_changes_.emplace_back(pending_tunings_.front().second).byte += filled_;
      filled_ += payload_bytes_;
    } else if (!commit_hole()) {
      return false;
    }
  }
  return true;
}

/// Counts the oldest hole as lost, and makes it a gap. With `on_loss: skip`, later payloads move back over it instead.
bool Sequencer::commit_hole() {
  const std::int64_t skipped = policy_.skips ? skippable(payload_bytes_) : 0;
  if (filled_ + payload_bytes_ - skipped > window_.end) return false;
  if (committed_ < first_slot_ && holes_counted_ > 0) {
    --holes_counted_;
  } else if (state(committed_) != invalid) {
    counts_.lose(1, static_cast<LossCause>(state(committed_)));
  }
  if (skipped > 0) skip(payload_bytes_);
  fill_to(filled_ + payload_bytes_ - skipped);
  for (std::int64_t slot = committed_ + 1; skipped > 0 && slot < end_; ++slot) {
    if (state(slot) != present) continue;
    move_buffer_.clear();
    window_.visit(index_, byte_of(slot), payload_bytes_,
                  [&](const char* from, std::int64_t count) { move_buffer_.append(from, count); });
    store(byte_of(slot) - skipped, move_buffer_.data(), payload_bytes_);
  }
  base_ -= skipped;
  return true;
}

Sequencer::Misfit Sequencer::classify(const Packet& packet, std::int64_t slot, const char* payload) {
  if (packet.payload_bytes != payload_bytes_) return Misfit::size;
  if (slot >= end_) return Misfit::ahead;
  if (end_ - slot >= std::ssize(states_) || slot < -near_packets_) return Misfit::out_of_range;
  if (slot < 0 || state(slot) < present) return Misfit::late;
  return fingerprints_[slot % std::ssize(fingerprints_)] ==
                 add_to_fingerprint(0, payload, std::min<std::int64_t>(payload_bytes_, 8))
             ? Misfit::duplicate
             : Misfit::out_of_range;
}

void Sequencer::reject_misfit(const MisfitPacket& held) {
  if (held.misfit == Misfit::late) return void(++counts_.late);
  if (held.misfit == Misfit::duplicate) return void(++counts_.duplicate);
  counts_.reject(held.misfit == Misfit::size ? other_length : count_out_of_range);
}

/// Holds a misfit, and accepts the latest run of them if it is long enough.
void Sequencer::hold_misfit(const Packet& packet, std::int64_t slot, const char* payload) {
  const Misfit misfit = classify(packet, slot, payload);
  misfit_run_ = misfit_run_ > 0 && stray_filter_.are_near(misfits_.back().packet, packet) ? misfit_run_ + 1 : 1;
  misfits_.push_back({{packet, payload}, misfit, arrivals_});
  const bool is_likely = misfit == Misfit::ahead &&
                         (slot - end_ <= short_jump_packets || misfits_.end()[-misfit_run_].packet.drops.count > 0 ||
                          clock_check_.pause_matches(last_, packet, slot - last_slot_));
  // A whole batch may come late or twice.
  const std::int64_t needed =
      misfit == Misfit::late || misfit == Misfit::duplicate ? near_packets_ + 1 : restart_packets;
  if (misfit_run_ >= (is_likely ? 2 : needed) && (misfit != Misfit::size || policy_.payload_bytes == 0)) {
    accept_misfits();
  } else if (std::ssize(misfits_) > near_packets_ + restart_packets) {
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
  const std::int64_t packets = slot_of(first) - end_;
  const bool is_known = is_ahead && is_outage(first, packets);
  const bool stops =
      !is_known || packets > max_gap() || !believes_jump(packets * payload_bytes_, first.drops.count > 0);
  if (!stops) accepted_end_ = slot_of(newest) + near_packets_;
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
  suspend(is_known ? std::optional(Jump{first, packets * payload_bytes_}) : std::nullopt, drops);
  has_jumped_ = is_ahead;
}

/// Converts a time in packets to bytes, to the nearest frame.
std::int64_t Sequencer::whole_frames(double packets, std::int64_t size) const {
  const double whole = std::round(packets);
  const double periods = (packets - whole) * static_cast<double>(size) / static_cast<double>(window_.period());
  return std::llround(whole) * size + std::llround(periods) * window_.period();
}

/// Moves the packets in the time check to the backlog. Unless their times were only jitter, the sequencer is suspended.
void Sequencer::decide_time_check() {
  Packet& first = time_check_.front().packet;
  const std::int64_t slot = slot_of(first);
  const ClockCheck::Result result = clock_check_.judge(last_, time_check_, slot - last_slot_);
  first.is_time_checked = true;
  if (result.kind != ClockCheck::Result::Kind::jitter) {
    const double packets = static_cast<double>(slot - end_) + result.packets;
    const bool is_known = result.kind == ClockCheck::Result::Kind::jump &&
                          packets >= static_cast<double>(last_slot_ + 1 - end_) &&
                          packets < static_cast<double>(max_distance) / 4 && is_outage(first, std::llround(packets));
    const SocketDrops drops = std::exchange(first.drops, {});
    suspend(is_known ? std::optional(Jump{first, whole_frames(packets, payload_bytes_), true}) : std::nullopt, drops);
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
  accept_misfits();
  end_time_check();
}

/// Stops placing packets until `start_at`. `jump` is the gap, if its length is known.
void Sequencer::suspend(const std::optional<Jump>& jump, SocketDrops drops) {
  for (; !misfits_.empty(); misfits_.pop_front()) reject_misfit(misfits_.front());
  misfit_run_ = 0;
  running_ = false;
  jump_ = jump;
  has_jumped_ = jump.has_value();
  cause_ = drops.cause;
  // What the kernel dropped is lost, even where the count does not show it.
  dropped_ = jump ? 0 : drops.count;
  counts_.lose(dropped_, cause_);
}

/// Notes bytes of the stream that pass while it is suspended. They count as lost packets, except after a restart.
void Sequencer::count_missed(std::int64_t bytes, std::int64_t usual_size) {
  const std::int64_t size = has_started() ? payload_bytes_ : usual_size;
  const std::int64_t packets = (missed_bytes_ + bytes) / size - missed_bytes_ / size;
  missed_bytes_ += bytes;
  if (jump_ || !has_started()) counts_.lose(packets, cause_);
}

void Sequencer::postpone(std::int64_t bytes) {
  commit_to(end_);
  base_ += bytes;
}

void Sequencer::suspend_here() {
  for (; !time_check_.empty(); time_check_.pop_back()) backlog_.push_front(std::move(time_check_.back()));
  suspend(Jump{last_, (last_slot_ - end_) * payload_bytes_}, {});
}

void Sequencer::leave_out(std::int64_t bytes, std::int64_t usual_size) {
  if (running_) suspend_here();
  count_missed(bytes, usual_size);
}

std::optional<std::int64_t> Sequencer::position_by_own_count() const {
  if (!jump_) return std::nullopt;
  const std::optional<std::int64_t> bytes =
      bytes_between(jump_->packet, stray_filter_.origin(), longest_outage_packets * payload_bytes_);
  if (!bytes || byte_of(end_) + jump_->bytes + *bytes < byte_of(last_slot_ + 1)) return std::nullopt;
  return byte_of(end_) + jump_->bytes + *bytes - missed_bytes_;
}

std::int64_t Sequencer::gap_bytes() const {
  const std::optional<std::int64_t> byte = position_by_own_count();
  return byte ? *byte + missed_bytes_ - end_byte() : INT64_MAX;
}

void Sequencer::start_at(std::int64_t byte, std::int64_t start) {
  const Packet origin = stray_filter_.origin();
  began_alone_ = !has_started() && stray_filter_.packets().size() == 1;
  // The gap is lost, whether it is filled or not, and so are packets that belong where the stream has already been.
  // An unaligned sender does not go where its count says, but it is the count that says how long its gap was.
  const bool is_counted = jump_ || !has_started();
  if (is_counted)
    count_missed(position_by_own_count().value_or(byte) - std::min(byte, byte_of(end_)), origin.payload_bytes);
  payload_bytes_ = policy_.payload_bytes != 0 ? policy_.payload_bytes : origin.payload_bytes;
  // Slot 0 is the first that is not filled yet. Those before the origin are holes.
  const std::int64_t ahead = byte - filled_;
  first_slot_ = last_slot_ = reference_slot_ = ahead / payload_bytes_ - (ahead % payload_bytes_ < 0 ? 1 : 0);
  holes_counted_ = is_counted ? first_slot_ : std::max<std::int64_t>(0, start - filled_) / payload_bytes_ + dropped_;
  base_ = byte - last_slot_ * payload_bytes_;
  committed_ = end_ = missed_bytes_ = 0;
  for (auto& [slot, change] : pending_tunings_) slot = 0;
  accepted_end_ = last_slot_ + near_packets_;
  reference_ = last_ = origin;
  clock_check_.start(origin);
  jump_.reset();
  running_ = true;
  max_late_bytes_ = INT64_MAX;
  for (std::deque<HeldPacket> held = stray_filter_.take(); !held.empty(); held.pop_back())
    backlog_.push_front(std::move(held.back()));
  flush_backlog();
}

std::optional<std::int64_t> Sequencer::bytes_between(const Packet& from, const Packet& to,
                                                     std::int64_t max_bytes) const {
  const std::int64_t size = from.payload_bytes;
  if (to.payload_bytes != size) {
    // Packets of different lengths can be compared only by their time stamps.
    const double packets = protocol_.packets_by_time(from, to);
    const bool is_within = std::abs(packets) * static_cast<double>(size) <= static_cast<double>(max_bytes);
    return is_within ? std::optional(whole_frames(packets, size)) : std::nullopt;
  }
  const std::int64_t packets = protocol_.distance(from, to, 0);
  if (std::abs(packets) > max_bytes / size) return std::nullopt;
  // Senders that share a clock need not share a count.
  const double stamped = protocol_.has_exact_stamps() ? protocol_.packets_between(from, to) : NAN;
  return std::isfinite(stamped) ? whole_frames(stamped, size) : packets * size;
}

std::optional<std::int64_t> Sequencer::position_of(const Packet& packet, std::int64_t max_bytes) const {
  const std::optional<std::int64_t> bytes = bytes_between(last_, packet, max_bytes);
  return bytes ? std::optional(byte_of(last_slot_) + *bytes) : std::nullopt;
}

void Sequencer::give_up(std::int64_t byte, std::int64_t usual_size) {
  if (!running_) {
    const std::int64_t bytes = commit_to(end_) ? std::max<std::int64_t>(0, std::min(byte, window_.end) - filled_) : 0;
    base_ += bytes;
    count_missed(bytes, usual_size);
    commit_to(end_);
    return;
  }
  // Skipping moves what follows, so the goal is set in slots.
  const std::int64_t goal = (byte - base_ + payload_bytes_ - 1) / payload_bytes_;
  open_slots(goal, LossCause::network);
  commit_to(std::min(goal, end_));
  while (committed_ < end_ && state(committed_) >= present) commit_to(committed_ + 1);
}

/// The stream's last packet may be short, or come after a long gap, with no second one to confirm it.
bool Sequencer::place_last() {
  const auto last = std::ranges::find_if(misfits_, [&](const MisfitPacket& held) {
    const std::int64_t ahead = slot_of(held.packet) - end_;
    const bool is_short = held.packet.payload_bytes < payload_bytes_ && ahead == 0;
    return is_short || (held.misfit == Misfit::ahead && ahead >= 0 && ahead <= std::min(short_jump_packets, max_gap()));
  });
  if (last == misfits_.end()) return true;
  const HeldPacket& held = *last;
  const std::int64_t slot = slot_of(held.packet);
  if (!open_slots(slot, held.packet.drops.cause) || !commit_to(slot) ||
      filled_ + held.packet.payload_bytes > window_.end)
    return false;
  store(filled_, held.payload.data(), held.packet.payload_bytes);
  filled_ += held.packet.payload_bytes;
  base_ += held.packet.payload_bytes;
  misfits_.erase(last);
  return true;
}

bool Sequencer::finish() {
  decide_held_packets();
  if (!flush_backlog() || !time_check_.empty() || !commit_to(end_) || needs_position()) return false;
  stray_filter_.reject_all();
  if (running_ && !place_last()) return false;
  for (; !misfits_.empty(); misfits_.pop_front()) reject_misfit(misfits_.front());
  misfit_run_ = 0;
  return true;
}

std::int64_t Sequencer::trailing_losses() const {
  const bool has_missed = !running_ && jump_ && stray_filter_.packets().empty();
  if (!running_ && !has_missed) return 0;
  return std::max<std::int64_t>(0, committed_ - 1 - last_slot_) + missed_bytes_ / payload_bytes_ - uncounted_;
}

void Sequencer::uncount_losses_after(std::int64_t byte) {
  const std::int64_t real = std::max<std::int64_t>(0, byte - placed_end()) / payload_bytes_;
  uncounted_ = std::max<std::int64_t>(0, trailing_losses() - real);
  counts_.lose(-uncounted_, running_ ? LossCause::network : cause_);
}

std::int64_t Sequencer::unplaced_bytes() const {
  std::int64_t bytes = 0;
  for (std::int64_t slot = committed_; slot < end_; ++slot)
    bytes += states_[slot & (std::ssize(states_) - 1)] == present ? payload_bytes_ : 0;
  for (const HeldPacket& held : misfits_) bytes += held.packet.payload_bytes;
  for (const auto* list : {&stray_filter_.packets(), &time_check_, &backlog_}) {
    for (const HeldPacket& held : *list) bytes += held.packet.payload_bytes;
  }
  return bytes;
}

}  // namespace millrace
