#include "lib/packets/sequencer.hpp"

#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

namespace millrace {
namespace {

/// For this many slots behind the window, a duplicate can be told from a late packet.
constexpr std::int64_t history = 4096;
/// A count that jumps further than this has most likely started again, unless there was a pause to match.
constexpr std::int64_t longest_outage = 100'000'000;
/// A difference between time and count has lasted if this many packets show it.
constexpr std::int64_t trial_packets = 16;

std::uint64_t printed(std::uint64_t print, const char* bytes, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) print = print << 8U | static_cast<std::uint8_t>(bytes[i]);
  return print;
}

}  // namespace

Sequencer::Sequencer(std::int64_t index, const Room& room, const Policy& policy, Tally& tally, Protocol& protocol)
    : Plane(index, room, policy, tally),
      protocol_(protocol),
      opening_(protocol, policy, tally),
      cadence_(protocol),
      reorder_(opening_.reorder()),
      leap_(opening_.leap()),
      states_(std::bit_ceil(static_cast<std::uint64_t>(reorder_ + history))),
      prints_(states_.size()) {}

std::int64_t Sequencer::next_byte() const {
  const bool may_move = policy_.skips && frontier_ < end_;
  return running_ && backlog_.empty() && trial_.empty() && !may_move ? byte_of(end_) : -1;
}

bool Sequencer::confirm(const Packet& packet, std::int64_t byte) {
  if (byte != next_byte() || packet.payload_bytes != size_ || slot_of(packet) != end_ || is_doubted(packet, end_))
    return false;
  ++arrivals_;
  return place(packet, end_, nullptr);
}

bool Sequencer::offer(const Packet& packet, const char* payload) {
  if (!catch_up() || !take(packet, payload)) return false;
  ++arrivals_;
  catch_up();
  return true;
}

bool Sequencer::catch_up() {
  while (!backlog_.empty()) {
    // Taking it may put others in front.
    Held held = std::move(backlog_.front());
    backlog_.pop_front();
    if (take(held.packet, held.payload.data())) continue;
    backlog_.push_front(std::move(held));
    break;
  }
  if (!running_) commit_to(end_);
  return backlog_.empty();
}

bool Sequencer::take(const Packet& packet, const char* payload) {
  if (rejects(packet)) return true;
  if (!running_) {
    if (opening_.has_enough() && (room_.planes == 1 || std::ssize(opening_.packets()) >= max_waiting)) return false;
    ++progress_;
    opening_.add({packet, payload});
    // Its trial has shown that it is no stray.
    if (has_jumped_in_time() && !opening_.is_vouched()) opening_.vouch();
    return true;
  }
  const std::int64_t slot = slot_of(packet);
  if (!trial_.empty() || (packet.payload_bytes == size_ && is_doubted(packet, slot))) {
    ++progress_;
    trial_.emplace_back(packet, payload);
    if (doubted() == trial_packets) give_verdict();
    return true;
  }
  if (packet.payload_bytes == size_) {
    // The kernel vouches for a gap of its own making.
    const std::int64_t dropped = packet.drops.count > 0 && packet.drops.count <= max_gap() ? packet.drops.count : 0;
    const bool is_open =
        slot >= end_ ? slot < std::max(end_ + leap_ + dropped, trusted_) : slot >= frontier_ && state(slot) < present;
    if (is_open) return place(packet, slot, payload);
    // The sequence goes on, but the stream did not wait for it.
    if (slot < frontier_ && slot >= last_slot_ && (slot < 0 || slot > last_slot_)) {
      ++tally_.late;
      ++progress_;
      note(packet, slot);
      return true;
    }
  }
  suspect(packet, slot, payload);
  return true;
}

bool Sequencer::open(std::int64_t end, Cause cause) {
  for (; end_ < end; ++end_) {
    if (!commit_to(end_ - reorder_)) return false;
    state(end_) = static_cast<std::uint8_t>(cause);
  }
  return true;
}

bool Sequencer::place(const Packet& packet, std::int64_t slot, const char* payload) {
  if (!open(slot + 1, packet.drops.cause) || byte_of(slot + 1) > room_.end) return false;
  if (payload != nullptr) store(byte_of(slot), payload, size_);
  state(slot) = packet.is_invalid ? invalid : present;
  std::uint64_t& print = prints_[slot % std::ssize(prints_)] = 0;
  room_.visit(index_, byte_of(slot), std::min<std::int64_t>(size_, 8),
              [&](const char* from, std::int64_t count) { print = printed(print, from, count); });
  ++progress_;
  if (slot >= last_slot_) note(packet, slot);
  while (frontier_ < end_ && state(frontier_) >= present) commit_to(frontier_ + 1);
  return true;
}

void Sequencer::note_tuning(const Packet& packet, std::int64_t slot) {
  // Context may be stamped with a time within the packet that it comes before.
  const std::int64_t stamp = packet.tuning.since_ns != 0 ? protocol_.time_ns(packet) : 0;
  const double frames = static_cast<double>(packet.tuning.since_ns - stamp) * 1e-9 * protocol_.rate_of(packet);
  const bool is_within = tuning_ && stamp != 0 && frames > 0 && frames < protocol_.frames_in(packet);
  due_.emplace_back(slot, Retune{is_within ? room_.byte_of(std::llround(frames)) : 0, packet.tuning, tuning_});
  tuning_ = packet.tuning;
}

void Sequencer::note(const Packet& packet, std::int64_t slot) {
  if (!packet.is_invalid && !(tuning_ && tuning_->is_like(packet.tuning))) note_tuning(packet, slot);
  if (packet.tuning.sample_rate != last_.tuning.sample_rate)
    std::tie(reference_, reference_slot_) = std::pair(packet, slot);
  cadence_.learn(last_, packet, slot - last_slot_);
  if (slot - reference_slot_ < 16) {
    protocol_.learn(last_, packet, 0);
  } else if (slot / 16 != last_slot_ / 16) {
    protocol_.learn(reference_, packet, slot - reference_slot_);
  }
  last_ = packet;
  last_slot_ = slot;
  run_ = 0;
  for (; !suspects_.empty() && arrivals_ - suspects_.front().since > reorder_; suspects_.pop_front())
    dismiss(suspects_.front());
}

bool Sequencer::commit_to(std::int64_t slot) {
  if (filled_ < byte_of(frontier_) && !fill_to(byte_of(frontier_))) return false;
  for (; frontier_ < slot; ++frontier_) {
    if (state(frontier_) == present) {
      // Only now is its place final, since holes before it may have been left out.
      for (; !due_.empty() && due_.front().first <= frontier_; due_.pop_front())
        retunes_.emplace_back(due_.front().second).byte += filled_;
      filled_ += size_;
    } else if (!commit_hole()) {
      return false;
    }
  }
  return true;
}

bool Sequencer::commit_hole() {
  const std::int64_t skipped = policy_.skips ? skippable(size_) : 0;
  if (filled_ + size_ - skipped > room_.end) return false;
  if (frontier_ < first_slot_ && counted_ > 0) {
    --counted_;
  } else if (state(frontier_) != invalid) {
    tally_.lose(1, static_cast<Cause>(state(frontier_)));
  }
  if (skipped > 0) skip(size_);
  fill_to(filled_ + size_ - skipped);
  for (std::int64_t slot = frontier_ + 1; skipped > 0 && slot < end_; ++slot) {
    if (state(slot) != present) continue;
    moving_.clear();
    room_.visit(index_, byte_of(slot), size_,
                [&](const char* from, std::int64_t count) { moving_.append(from, count); });
    store(byte_of(slot) - skipped, moving_.data(), size_);
  }
  base_ -= skipped;
  return true;
}

Sequencer::Doubt Sequencer::judge(const Packet& packet, std::int64_t slot, const char* payload) {
  if (packet.payload_bytes != size_) return Doubt::size;
  if (slot >= end_) return Doubt::early;
  if (end_ - slot >= std::ssize(states_) || slot < -leap_) return Doubt::wild;
  if (slot < 0 || state(slot) < present) return Doubt::late;
  return prints_[slot % std::ssize(prints_)] == printed(0, payload, std::min<std::int64_t>(size_, 8)) ? Doubt::duplicate
                                                                                                      : Doubt::wild;
}

void Sequencer::dismiss(const Suspect& suspect) {
  if (suspect.doubt == Doubt::late) return void(++tally_.late);
  if (suspect.doubt == Doubt::duplicate) return void(++tally_.duplicate);
  tally_.reject(suspect.doubt == Doubt::size ? other_length : wild_count);
}

void Sequencer::suspect(const Packet& packet, std::int64_t slot, const char* payload) {
  const Doubt doubt = judge(packet, slot, payload);
  run_ = run_ > 0 && opening_.are_near(suspects_.back().packet, packet) ? run_ + 1 : 1;
  suspects_.push_back({{packet, payload}, doubt, arrivals_});
  const bool is_likely =
      doubt == Doubt::early && (slot - end_ <= short_jump || suspects_.end()[-run_].packet.drops.count > 0 ||
                                cadence_.bears_out(last_, packet, slot - last_slot_));
  // A whole batch may come late or twice.
  const std::int64_t needed = doubt == Doubt::late || doubt == Doubt::duplicate ? leap_ + 1 : restart_run;
  if (run_ >= (is_likely ? 2 : needed) && (doubt != Doubt::size || policy_.payload_bytes == 0)) {
    trust();
  } else if (std::ssize(suspects_) > leap_ + restart_run) {
    dismiss(suspects_.front());
    suspects_.pop_front();
    run_ = std::min(run_, std::ssize(suspects_));
  }
}

/// Whether a count that is this many packets ahead has gone on through a gap, rather than started again.
bool Sequencer::is_outage(const Packet& packet, std::int64_t packets) const {
  // A first packet that none has followed may have been a stray after all.
  if (packets >= far_away / 2 || (began_alone_ && last_slot_ == first_slot_)) return false;
  if (packets <= short_jump || packet.drops.count > 0 || cadence_.bears_out(last_, packet, packets)) return true;
  const bool is_from_zero = protocol_.sent_before(packet) < restart_run && packet.count < last_.count;
  return packets <= longest_outage && !is_from_zero;
}

/// The latest run of suspects is taken again, as a part of this sequence or the start of another.
void Sequencer::trust() {
  const Packet first = suspects_.end()[-run_].packet;
  const Packet witness = suspects_.back().packet;
  protocol_.check_break(last_, first);
  const bool is_ahead = suspects_.back().doubt == Doubt::early;
  const std::int64_t packets = slot_of(first) - end_;
  const bool is_known = is_ahead && is_outage(first, packets);
  const bool stops = !is_known || packets > max_gap();
  if (!stops) trusted_ = slot_of(witness) + leap_;
  Drops drops;
  for (std::int64_t back = 0; !suspects_.empty(); ++back, suspects_.pop_back()) {
    Suspect& suspect = suspects_.back();
    const bool goes_with_it = is_ahead && suspect.doubt == Doubt::early && opening_.are_near(suspect.packet, witness);
    if (back >= run_ && !goes_with_it) {
      dismiss(suspect);
      continue;
    }
    if (stops && suspect.packet.drops.count > 0) {
      drops = {drops.count + suspect.packet.drops.count, suspect.packet.drops.cause};
      suspect.packet.drops = {};
    }
    backlog_.push_front(std::move(suspect));
  }
  run_ = 0;
  if (!stops) return;
  stop(is_known ? std::optional(Jump{first, packets * size_}) : std::nullopt, drops);
  has_jumped_ = is_ahead;
}

/// Of a time in packets: its bytes, to the nearest frame.
std::int64_t Sequencer::whole_frames(double packets, std::int64_t size) const {
  const double whole = std::round(packets);
  const double periods = (packets - whole) * static_cast<double>(size) / static_cast<double>(room_.period());
  return std::llround(whole) * size + std::llround(periods) * room_.period();
}

void Sequencer::give_verdict() {
  Packet& first = trial_.front().packet;
  const std::int64_t slot = slot_of(first);
  const Cadence::Verdict verdict = cadence_.judge(last_, trial_, slot - last_slot_);
  first.is_cleared = true;
  if (verdict.kind != Cadence::Verdict::Kind::jitter) {
    const double packets = static_cast<double>(slot - end_) + verdict.packets;
    const bool is_known = verdict.kind == Cadence::Verdict::Kind::jump &&
                          packets >= static_cast<double>(last_slot_ + 1 - end_) &&
                          packets < static_cast<double>(far_away) / 4 && is_outage(first, std::llround(packets));
    const Drops drops = std::exchange(first.drops, {});
    stop(is_known ? std::optional(Jump{first, whole_frames(packets, size_), true}) : std::nullopt, drops);
  }
  for (; !trial_.empty(); trial_.pop_back()) backlog_.push_front(std::move(trial_.back()));
}

void Sequencer::end_trial() {
  while (catch_up() && !trial_.empty()) give_verdict();
}

void Sequencer::conclude() {
  end_trial();
  if (!running_ || run_ < 2 || !backlog_.empty()) return;
  const Doubt doubt = suspects_.back().doubt;
  const bool is_new = doubt == Doubt::wild || (doubt == Doubt::size && policy_.payload_bytes == 0);
  if (doubt != Doubt::early && (!is_new || run_ < 3)) return;
  trust();
  end_trial();
}

/// It waits until it is told where its next packet belongs.
void Sequencer::stop(const std::optional<Jump>& jump, Drops drops) {
  for (; !suspects_.empty(); suspects_.pop_front()) dismiss(suspects_.front());
  run_ = 0;
  running_ = false;
  jump_ = jump;
  has_jumped_ = jump.has_value();
  cause_ = drops.cause;
  // What the kernel dropped is lost, even where the count does not show it.
  dropped_ = jump ? 0 : drops.count;
  tally_.lose(dropped_, cause_);
}

/// Counts the loss of bytes that pass while it waits, where they are known to be lost.
void Sequencer::waive(std::int64_t bytes, std::int64_t usual_size) {
  const std::int64_t size = has_run() ? size_ : usual_size;
  const std::int64_t packets = (waived_ + bytes) / size - waived_ / size;
  waived_ += bytes;
  if (jump_ || !has_run()) tally_.lose(packets, cause_);
}

void Sequencer::leave_out(std::int64_t bytes, std::int64_t usual_size) {
  if (running_) {
    for (; !trial_.empty(); trial_.pop_back()) backlog_.push_front(std::move(trial_.back()));
    stop(Jump{last_, (last_slot_ - end_) * size_}, {});
  }
  waive(bytes, usual_size);
}

std::optional<std::int64_t> Sequencer::own_byte() const {
  if (!jump_) return std::nullopt;
  const std::optional<std::int64_t> bytes = bytes_between(jump_->packet, opening_.origin(), longest_outage * size_);
  if (!bytes || byte_of(end_) + jump_->bytes + *bytes < byte_of(last_slot_ + 1)) return std::nullopt;
  return byte_of(end_) + jump_->bytes + *bytes - waived_;
}

void Sequencer::align(std::int64_t byte) {
  const Packet origin = opening_.origin();
  began_alone_ = !has_run() && opening_.packets().size() == 1;
  // The gap is lost, whether it is filled or not.
  const bool is_counted = jump_ || !has_run();
  if (is_counted) waive(std::max<std::int64_t>(0, byte - byte_of(end_)), origin.payload_bytes);
  size_ = policy_.payload_bytes != 0 ? policy_.payload_bytes : origin.payload_bytes;
  // Slot 0 is the first that is not filled yet. Those before the origin are holes.
  const std::int64_t ahead = byte - filled_;
  first_slot_ = last_slot_ = reference_slot_ = ahead / size_ - (ahead % size_ < 0 ? 1 : 0);
  counted_ = is_counted ? first_slot_ : dropped_;
  base_ = byte - last_slot_ * size_;
  frontier_ = end_ = waived_ = 0;
  for (auto& [slot, retune] : due_) slot = 0;
  trusted_ = last_slot_ + leap_;
  reference_ = last_ = origin;
  cadence_.start(origin);
  jump_.reset();
  running_ = true;
  for (std::deque<Held> held = opening_.take(); !held.empty(); held.pop_back())
    backlog_.push_front(std::move(held.back()));
  catch_up();
}

std::optional<std::int64_t> Sequencer::bytes_between(const Packet& from, const Packet& to,
                                                     std::int64_t max_bytes) const {
  const std::int64_t size = from.payload_bytes;
  const std::int64_t packets = protocol_.distance(from, to, 0);
  if (to.payload_bytes != size || std::abs(packets) > max_bytes / size) return std::nullopt;
  // Senders that share a clock need not share a count.
  const double stamped = protocol_.has_exact_stamps() ? protocol_.packets_between(from, to) : NAN;
  return std::isfinite(stamped) ? whole_frames(stamped, size) : packets * size;
}

std::optional<std::int64_t> Sequencer::byte_for(const Packet& packet, std::int64_t max_bytes) const {
  const std::optional<std::int64_t> bytes = bytes_between(last_, packet, max_bytes);
  return bytes ? std::optional(byte_of(last_slot_) + *bytes) : std::nullopt;
}

void Sequencer::give_up(std::int64_t byte, std::int64_t usual_size) {
  if (!running_) {
    const std::int64_t bytes = commit_to(end_) ? std::max<std::int64_t>(0, std::min(byte, room_.end) - filled_) : 0;
    base_ += bytes;
    waive(bytes, usual_size);
    commit_to(end_);
    return;
  }
  // Skipping moves what follows, so the goal is set in slots.
  const std::int64_t goal = (byte - base_ + size_ - 1) / size_;
  open(goal, Cause::network);
  commit_to(std::min(goal, end_));
  while (frontier_ < end_ && state(frontier_) >= present) commit_to(frontier_ + 1);
}

/// The stream's last packet may be short, or come after a long gap, with none to vouch for it.
bool Sequencer::place_last() {
  const auto last = std::ranges::find_if(suspects_, [&](const Suspect& held) {
    const std::int64_t ahead = slot_of(held.packet) - end_;
    const bool is_short = held.packet.payload_bytes < size_ && ahead == 0;
    return is_short || (held.doubt == Doubt::early && ahead >= 0 && ahead <= std::min(short_jump, max_gap()));
  });
  if (last == suspects_.end()) return true;
  const Held& held = *last;
  const std::int64_t slot = slot_of(held.packet);
  if (!open(slot, held.packet.drops.cause) || !commit_to(slot) || filled_ + held.packet.payload_bytes > room_.end)
    return false;
  store(filled_, held.payload.data(), held.packet.payload_bytes);
  filled_ += held.packet.payload_bytes;
  base_ += held.packet.payload_bytes;
  suspects_.erase(last);
  return true;
}

bool Sequencer::finish() {
  conclude();
  if (!catch_up() || !trial_.empty() || !commit_to(end_) || is_calling()) return false;
  opening_.dismiss();
  if (running_ && !place_last()) return false;
  for (; !suspects_.empty(); suspects_.pop_front()) dismiss(suspects_.front());
  run_ = 0;
  return true;
}

std::int64_t Sequencer::unplaced_bytes() const {
  std::int64_t bytes = 0;
  for (std::int64_t slot = frontier_; slot < end_; ++slot)
    bytes += states_[slot & (std::ssize(states_) - 1)] == present ? size_ : 0;
  for (const Held& held : suspects_) bytes += held.packet.payload_bytes;
  for (const auto* list : {&opening_.packets(), &trial_, &backlog_}) {
    for (const Held& held : *list) bytes += held.packet.payload_bytes;
  }
  return bytes;
}

}  // namespace millrace
