#include "lib/packets/receive/far_senders.hpp"

#include <utility>

#include "lib/packets/receive/timeouts.hpp"

namespace millrace {

bool FarSenders::position(const Senders& far, bool is_ending, Clock::time_point now) {
  const bool has_backlog = std::ranges::any_of(senders_, [&](const SenderState& other) {
    const auto is_older = [&](const SenderState* waiting) { return senders_.has_older_packets(other, *waiting); };
    return (!is_ending || other.sequencer->has_backlog()) && std::ranges::any_of(far, is_older);
  });
  bool must_go_on = false;
  for (SenderState* sender : far) must_go_on |= !make_way(*sender);
  if (!must_go_on && (has_backlog || !(is_ending || is_wait_over(far, now)))) return false;

  const Senders successors = choose_successors(far);
  const bool takes_over = !successors.empty() && (have_others_stopped(successors, is_ending, now) ||
                                                  std::ssize(senders_.largest_group(successors)) >
                                                      std::ranges::count_if(senders_, &SenderState::can_lead));
  if (has_begun_) starter_.note_break(std::ranges::min(far, {}, &SenderState::arrived_at_byte)->arrived_at_byte);
  if (!takes_over) {
    starter_.count_resyncs(std::ssize(far));
    for (SenderState* sender : far)
      starter_.start_unaligned(*sender, senders_.frame_byte_from(sender->arrived_at_byte));
    return true;
  }
  const bool resumes = knows_gap(successors[0]) && !is_behind(successors[0]);
  const auto is_filled = [](const SenderState* sender) { return sender->sequencer->has_short_gap(); };
  if (std::exchange(has_begun_, true) && !(resumes && std::ranges::all_of(successors, is_filled)))
    starter_.count_resyncs(1);
  // From the start on, what a sender holds while it waits may become its lead.
  for (const SenderState& sender : senders_) {
    if (sender.shares_reader) sender.sequencer->stray_filter().hold_at_most(senders_.shared_lead());
  }
  resumes ? starter_.resume_together(successors) : starter_.start_together(successors);
  return true;
}

/// Fills a far sender in if it keeps the window from moving, but never over the place of the packets that it holds.
/// False if that is not enough.
bool FarSenders::make_way(SenderState& sender) {
  if (!senders_.holds_up_others(sender)) return true;
  Sequencer& sequencer = *sender.sequencer;
  senders_.note_arrival(sender);
  // The others may yet come to the same gap, and then its packets belong after all that they have now.
  if (!has_restarted(&sender) && !is_behind(&sender) && !senders_.runs_beside_others(sender))
    sender.arrived_at_byte = senders_.end_byte();
  const std::int64_t own = sequencer.position_by_own_count().value_or(INT64_MAX);
  const bool may_resume = sender.is_aligned() && own >= sequencer.filled();
  sequencer.give_up(may_resume ? std::min(own, sender.arrived_at_byte) : sender.arrived_at_byte, senders_.usual_size());
  return !senders_.holds_up_others(sender);
}

/// Whether `other` has gone on from the restart that `waiting` now shows, and can be held back to line up with it.
bool FarSenders::has_restarted_before(const SenderState& other, const SenderState& waiting) const {
  if (!other.restart || !other.sequencer->is_running() || !has_restarted(&waiting)) return false;
  // If both are aligned, that restart was an earlier one, which they shared.
  if (other.is_aligned() && waiting.is_aligned()) return false;
  const Packet origin = waiting.origin();
  const std::chrono::nanoseconds earlier(origin.arrival.time_ns - other.restart->origin.arrival.time_ns);
  // Its lead stays in its socket from then on, where the kernel may charge twice the size for each packet.
  const std::int64_t room =
      std::max(senders_.shared_lead(), other.shares_reader ? 0 : readers_.reader(other.reader).capacity_bytes() / 3);
  return earlier <= max_sender_wait && waiting.arrived_at_byte - other.restart->byte <= room &&
         waiting.sequencer->bytes_between(origin, other.restart->origin, room);
}

bool FarSenders::is_wait_over(const Senders& far, Clock::time_point now) const {
  // An unaligned or silent sender can add nothing to a gap of known length, but it may take part in a restart.
  const bool is_restart = !std::ranges::all_of(far, knows_gap);
  bool expects_others = false;
  for (const SenderState& other : senders_) {
    if (other.sequencer->needs_position() || has_restarted_before(other, *far[0])) continue;
    if (!is_restart && (other.is_silent || !other.is_aligned())) continue;
    if (senders_.blocks_reader_of(other)) return true;
    expects_others = true;
  }
  if (!expects_others)
    return std::ranges::all_of(far,
                               [&](const SenderState* sender) { return senders_.has_enough_packets(*sender, now); }) ||
           std::ranges::any_of(far,
                               [](const SenderState* sender) { return sender->sequencer->stray_filter().is_full(); });
  return is_live_ && std::ranges::any_of(far, [&](SenderState* sender) {
           // One that has restarted or is behind can be lined up later, so it need not risk its socket while the others
           // go on.
           const bool is_left_behind =
               sender->sequencer->stray_filter().is_full() &&
               (is_behind(sender) || (has_restarted(sender) && !have_others_stopped({sender}, false, now)));
           return is_left_behind || now - sender->waiting_since.value_or(now) >= max_sender_wait ||
                  readers_.is_about_to_overflow(sender->reader);
         });
}

/// Returns the far senders that are best placed to carry the stream on. Either all of them know their gap, or none
/// does. After a restart they are followed by those that have gone on from it already.
Senders FarSenders::choose_successors(const Senders& far) {
  Senders aligned;
  Senders restarted;
  Senders unaligned;
  Senders behind;
  const std::int64_t earliest = senders_.end_byte() - senders_.reach();
  for (SenderState* sender : far) {
    const std::optional<std::int64_t> own = sender->sequencer->position_by_own_count();
    if (!own) restarted.push_back(sender);
    if (sender->is_aligned() && is_behind(sender)) {
      behind.push_back(sender);
    } else if (own && *own >= earliest && (!is_behind(sender) || senders_.find_leader() == nullptr)) {
      (sender->is_aligned() ? aligned : unaligned).push_back(sender);
    }
  }
  if (!aligned.empty()) return aligned;
  // One that is behind cannot resume at its place, and starts the stream anew only if there is no other to follow.
  if (restarted.empty() && !behind.empty() && senders_.find_leader() == nullptr) return behind;
  if (restarted.empty()) return unaligned;
  for (SenderState& other : senders_) {
    if (has_restarted_before(other, *restarted[0])) restarted.push_back(&other);
  }
  return restarted;
}

/// Whether the aligned senders that are running stopped before the successors came back.
bool FarSenders::have_others_stopped(const Senders& successors, bool is_ending, Clock::time_point now) const {
  const Sequencer* const leader = senders_.find_leader();
  if (leader == nullptr) return true;
  if (std::ranges::any_of(senders_,
                          [&](const SenderState& each) { return each.can_lead() && senders_.is_blocked(each); }))
    return false;
  return std::ranges::any_of(successors, [&](const SenderState* successor) {
    const Sequencer& sequencer = *successor->sequencer;
    if (!sequencer.has_started() || sequencer.is_running()) return false;
    // Had the leader gone on, it would be past this sender's old end by about as much as this sender now holds.
    const std::int64_t held_bytes = std::ssize(sequencer.stray_filter().packets()) * senders_.usual_size();
    if (leader->placed_end() < sequencer.placed_end() + held_bytes / 2) return true;
    // The leader may also have gone on into the gap, and stopped there.
    if (!successor->is_aligned() || !knows_gap(successor)) return false;
    const std::int64_t back_ns = sequencer.stray_filter().origin().arrival.time_ns;
    const auto pause = std::max<Clock::duration>(min_silence, (now - successor->waiting_since.value_or(now)) / 2);
    return is_ending || std::ranges::all_of(senders_, [&](const SenderState& other) {
             return !other.can_lead() ||
                    (is_live_ ? now - other.last_packet >= pause : other.sequencer->latest().arrival.time_ns < back_ns);
           });
  });
}

}  // namespace millrace
