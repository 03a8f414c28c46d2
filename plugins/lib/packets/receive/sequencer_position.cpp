// Suspends a Sequencer, works out where its packets belong, and starts it there.
#include <cmath>
#include <utility>

#include "lib/packets/receive/sequencer.hpp"

namespace millrace {

/// Converts a time in packets to bytes, to the nearest frame.
std::int64_t Sequencer::whole_frames(double packets, std::int64_t size) const {
  const double whole = std::round(packets);
  const double periods = (packets - whole) * static_cast<double>(size) / static_cast<double>(window_.period());
  return std::llround(whole) * size + std::llround(periods) * window_.period();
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
  suspend(Jump{last_, (last_slot_ - end_) * slot_bytes_}, {});
}

void Sequencer::leave_out(std::int64_t bytes, std::int64_t usual_size) {
  if (running_) suspend_here();
  count_missed(bytes, usual_size);
}

std::optional<std::int64_t> Sequencer::position_by_own_count() const {
  if (!jump_) return std::nullopt;
  const std::optional<std::int64_t> bytes =
      bytes_between(jump_->packet, stray_filter_.origin(), longest_outage_packets * payload_bytes_);
  if (!bytes || byte_of(end_) + jump_->bytes + *bytes < byte_of(last_end())) return std::nullopt;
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
  begin_slots(origin);
  // Slot 0 is the first that is not filled yet. Those before the origin are holes.
  const std::int64_t ahead = byte - filled_;
  first_slot_ = last_slot_ = reference_slot_ = ahead / slot_bytes_ - (ahead % slot_bytes_ < 0 ? 1 : 0);
  holes_counted_ = is_counted ? first_slot_ : std::max<std::int64_t>(0, start - filled_) / payload_bytes_ + dropped_;
  base_ = byte - last_slot_ * slot_bytes_;
  committed_ = end_ = missed_bytes_ = 0;
  lowest_placed_ = INT64_MAX;
  vain_starts_ = std::exchange(taken_at_start_, taken_bytes_) == taken_bytes_ ? vain_starts_ + 1 : 0;
  for (auto& [slot, change] : pending_tunings_) slot = 0;
  accepted_end_ = last_slot_ + slots_in(near_packets_);
  reference_ = last_ = origin;
  clock_check_.start(origin);
  jump_.reset();
  running_ = true;
  max_late_bytes_ = INT64_MAX;
  std::deque<HeldPacket> held = stray_filter_.take();
  order_first_packets(held, byte);
  for (; !held.empty(); held.pop_back()) backlog_.push_front(std::move(held.back()));
  flush_backlog();
}

std::optional<std::int64_t> Sequencer::position_of(const Packet& packet, std::int64_t max_bytes) const {
  const std::optional<std::int64_t> bytes = bytes_between(last_, packet, max_bytes);
  return bytes ? std::optional(byte_of(last_slot_) + *bytes) : std::nullopt;
}

std::int64_t Sequencer::trailing_losses() const {
  const bool has_missed = !running_ && jump_ && stray_filter_.packets().empty();
  if (!running_ && !has_missed) return 0;
  return packets_in(std::max<std::int64_t>(0, committed_ - last_end())) + missed_bytes_ / payload_bytes_ - uncounted_;
}

void Sequencer::uncount_losses_after(std::int64_t byte) {
  const std::int64_t real = std::max<std::int64_t>(0, byte - placed_end()) / payload_bytes_;
  uncounted_ = std::max<std::int64_t>(0, trailing_losses() - real);
  counts_.lose(-uncounted_, running_ ? LossCause::network : cause_);
}

}  // namespace millrace
