#include "lib/packets/receive/aligner.hpp"

#include <utility>

#include "lib/packets/receive/sender_position.hpp"

namespace millrace {

Aligner::Aligner(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
                 TimeMarker& time_marker, Start& start)
    : readers_(readers),
      window_(window),
      policy_(policy),
      time_marker_(time_marker),
      is_live_(readers.reader(0).is_live()),
      latency_(start.latency_s()),
      senders_(readers, window, policy, latency_),
      starter_(senders_, window, policy, time_marker, start),
      far_senders_(senders_, starter_, readers),
      slow_senders_(senders_, starter_, readers),
      timeouts_(readers, window, latency_),
      raw_(dynamic_cast<RawWriter*>(readers.reader(0).demuxes()[0]->writers()[0].get())) {}

bool Aligner::update(bool is_ending) {
  const Clock::time_point now = Clock::now();
  if (raw_ != nullptr) update_raw(is_ending);
  for (SenderState& sender : senders_) {
    if (senders_.size() > 1) limit_skew(sender);
    sender.sequencer->flush_backlog();
    if (is_live_) timeouts_.expire_time_check(sender, now);
    if (is_ending) sender.sequencer->decide_held_packets();
  }
  if (senders_.size() > 1 && !is_ending) slow_senders_.update();
  const bool has_suspended = !is_ending && suspend_to_realign();
  confirm_lone_packets(is_ending);
  const bool has_positioned = fill_short_gaps() || position_waiting_senders(is_ending, now);
  if (is_live_) timeouts_.expire(senders_, senders_.usual_size(), now);
  if (!has_positioned && !has_suspended) timeouts_.unblock(senders_, senders_.usual_size());
  return has_positioned;
}

void Aligner::update_raw(bool is_ending) {
  if (is_ending) raw_->begin();
  if (is_live_) raw_->expire(now_ns(), std::llround(latency_ / 4 / std::chrono::nanoseconds(1)));
  raw_->flush_backlog();
  if (const std::optional<std::int64_t> arrival_ns = raw_->first_arrival_ns();
      arrival_ns && !std::exchange(has_raw_begun_, true))
    time_marker_.start_at(0, 0, *arrival_ns);
}

/// A packet that no other has followed may be a stray. It is accepted if its count is near another sender's. If there
/// is no other, it is accepted at the end of the run, or after a time if it is numbered 0.
void Aligner::confirm_lone_packets(bool is_ending) {
  for (const SenderState& sender : senders_) {
    StrayFilter& filter = sender.sequencer->stray_filter();
    if (filter.packets().empty() || filter.is_confirmed()) continue;
    const Packet origin = filter.origin();
    bool is_alone = true;
    bool fits = false;
    for (const SenderState& each : senders_) {
      const Sequencer& other = *each.sequencer;
      if (!other.is_running() && !other.needs_position()) continue;
      is_alone = false;
      const Packet known = other.is_running() ? other.latest() : other.stray_filter().origin();
      fits = other.bytes_between(known, origin, filter.near_packets() * known.payload_bytes).has_value();
      if (fits) break;
    }
    const bool is_overdue = is_live_ && sender.sequencer->protocol().sent_before(origin) == 0 &&
                            now_ns() - origin.arrival.time_ns >= lone_packet_wait_ns;
    if (fits || (is_alone && (is_ending || is_overdue))) filter.confirm();
  }
}

/// Has each of several senders stop and ask for a position if it gets too far ahead of the others, or behind.
void Aligner::limit_skew(SenderState& sender) {
  sender.sequencer->believe_jumps_up_to(senders_.max_lead());
  // One that has been found to be catching up is not asked again until it has read what has come.
  if (!is_live_ || readers_.state(sender.reader) != DatagramReader::State::busy)
    sender.sequencer->hold_packets_later_than(sender.is_aligned() ? senders_.near_bytes(sender) : 0);
}

/// Suspends each unaligned sender that has come within reach of the leader, so that its next packets join it. Half the
/// longest lead is asked for, or one at the limit would come and go. True if there was one.
bool Aligner::suspend_to_realign() {
  const Sequencer* const leader = senders_.find_leader();
  bool any = false;
  for (const SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    if (leader == nullptr || sender.is_aligned() || !sequencer.is_running()) continue;
    const Packet& latest = sequencer.latest();
    const bool is_comparable =
        is_dated(sequencer, latest) || (sender.alignment == Alignment::too_far && has_wide_count(sequencer, latest));
    const std::optional<std::int64_t> byte =
        is_comparable ? leader->position_of(latest, senders_.reach()) : std::nullopt;
    if (!byte) continue;
    const std::int64_t end = *byte + latest.payload_bytes;
    // Lining it up would cost this much of its packets, since their place is taken.
    const std::int64_t lag = sequencer.placed_end() - end;
    // A jump of its count may be what ends that.
    if (lag > 0) sequencer.believe_jumps_up_to(std::min(lag / 2, senders_.max_lead()));
    const bool is_near = lag > senders_.near_bytes(sender) ? senders_.has_caught_up(sender, *leader, end, lag)
                                                           : end - leader->placed_end() <= senders_.max_lead() / 2;
    if (is_near) sequencer.suspend_here();
    any |= is_near;
  }
  return any;
}

/// A short gap that only a clock has shown is filled like one in the count, whatever the others do.
bool Aligner::fill_short_gaps() {
  bool any = false;
  for (SenderState& sender : senders_) {
    const Sequencer& sequencer = *sender.sequencer;
    if (!sequencer.needs_position() || !sequencer.has_jumped_in_time()) continue;
    const std::optional<std::int64_t> byte = sequencer.position_by_own_count();
    if (!byte || !sequencer.has_sure_gap()) continue;
    if (*byte > sequencer.end_byte()) starter_.note_break(sequencer.end_byte());
    if (policy_.skips) {
      starter_.resume_together({&sender});
    } else {
      SenderStarter::start_at(sender, *byte);
    }
    any = true;
  }
  return any;
}

/// Returns the byte at which a waiting sender can join the leader now, if there is one.
std::optional<std::int64_t> Aligner::place_to_join(SenderState& sender, const Sequencer& leader, bool is_ending) {
  const std::optional<std::int64_t> byte = position_beside(sender, leader, senders_.reach());
  if (!byte) return std::nullopt;
  if (starts_late(*sender.sequencer, *byte)) {
    starter_.set_alignment(sender, Alignment::own_count, sender.arrived_at_byte);
    return std::nullopt;
  }
  // The last few packets of a sender that was in step were only delayed. Before the end, few prove only a low rate.
  const bool is_short_burst = is_ending && sender.is_aligned() && !sender.is_slow && is_behind(&sender) &&
                              !sender.sequencer->stray_filter().has_enough();
  return is_short_burst || senders_.can_join(sender, leader, *byte) ? byte : std::nullopt;
}

/// Lets the senders that are within reach of the leader join it, and hands the rest to FarSenders.
bool Aligner::position_waiting_senders(bool is_ending, Clock::time_point now) {
  const Sequencer* const leader = senders_.find_leader();
  const bool has_aligned =
      std::ranges::any_of(senders_, [](const SenderState& each) { return each.is_aligned() && !each.is_silent; });
  Senders far;
  bool has_joined = false;
  bool has_gone_on = false;
  for (SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    if (!sequencer.needs_position()) continue;
    if (!sender.waiting_since) {
      sender.waiting_since = now;
      sender.arrived_at_byte = 0;
      senders_.note_arrival(sender);
      sender.taken_before_wait.clear();
      for (const SenderState& each : senders_) sender.taken_before_wait.push_back(each.sequencer->taken_bytes());
    }
    const std::optional<std::int64_t> byte =
        leader != nullptr ? place_to_join(sender, *leader, is_ending) : std::nullopt;
    // An unaligned sender whose socket has overflowed has nothing to gain by waiting, and would only lose more.
    const bool goes_on = has_aligned && !sender.is_aligned() && sequencer.has_overflowed();
    if (!byte && !goes_on) {
      far.push_back(&sender);
    } else if (!is_ending && !senders_.has_enough_packets(sender, now)) {
      continue;
    } else if (byte) {
      // Its count has been set to the others', which is no loss.
      if (sender.alignment == Alignment::own_count && !is_dated(sequencer, sequencer.latest())) sequencer.forget_gap();
      starter_.set_alignment(sender, Alignment::aligned, sequencer.filled());
      SenderStarter::start_at(sender, *byte);
      has_joined = true;
    } else {
      starter_.count_resyncs(1);
      starter_.start_unaligned(sender, senders_.next_frame_byte());
      has_gone_on = true;
    }
  }
  // One that has joined may be a new leader, whom the far ones can reach.
  return has_joined || (!far.empty() && far_senders_.position(far, is_ending, now)) || has_gone_on;
}

bool Aligner::finish(bool evenly) {
  bool is_done = raw_ == nullptr || raw_->flush_backlog();
  for (const SenderState& sender : senders_) is_done &= sender.sequencer->finish();
  std::int64_t end = senders_.end_byte();
  // What is missing of the last SPEAD heap is lost, unless the run was stopped in the middle of it.
  for (const SenderState& sender : senders_) end = std::max(end, evenly ? sender.sequencer->heap_end_byte() : 0);
  for (const SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    if (sequencer.needs_position() || (!evenly && sequencer.is_running() && !sender.is_silent)) continue;
    // The packets for its holes may be in its backlog, so it gives up only what keeps the window from moving.
    const std::int64_t first_tile_end = window_.byte_of(window_.first_frame + window_.tile);
    sequencer.give_up(sequencer.has_backlog() ? std::min(end, first_tile_end) : end, senders_.usual_size());
    is_done &= sequencer.filled() >= end;
  }
  return is_done;
}

/// All planes are filled to the same end, and that counts as lost packets. But if senders stop at about the same time
/// and are not aligned, one plane is shorter than another with nothing lost.
void Aligner::close() {
  if (std::ranges::all_of(senders_, &SenderState::is_aligned)) return;
  std::int64_t aligned_end = 0;
  std::int64_t last_ns = 0;
  for (const SenderState& sender : senders_) {
    if (sender.is_aligned()) aligned_end = std::max(aligned_end, sender.sequencer->placed_end());
    last_ns = std::max(last_ns, sender.sequencer->latest().arrival.time_ns);
  }
  for (const SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    const std::chrono::nanoseconds earlier(last_ns - sequencer.latest().arrival.time_ns);
    if (sequencer.has_started() && earlier <= 2 * max_sender_wait)
      sequencer.uncount_losses_after(sender.is_aligned() ? aligned_end : 0);
  }
}

bool Aligner::is_silent(std::size_t reader) const {
  return !senders_.empty() && std::ranges::all_of(senders_, [&](const SenderState& sender) {
    return sender.reader != reader || sender.is_silent;
  });
}

std::int64_t Aligner::unplaced_bytes() const {
  std::int64_t bytes = raw_ != nullptr ? raw_->unplaced_bytes() : 0;
  for (const SenderState& sender : senders_) bytes += sender.sequencer->unplaced_bytes();
  return bytes;
}

}  // namespace millrace
