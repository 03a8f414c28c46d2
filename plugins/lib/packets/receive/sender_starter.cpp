#include "lib/packets/receive/sender_starter.hpp"

#include <ranges>
#include <utility>

namespace millrace {

SenderStarter::SenderStarter(SenderSet& senders, const ReceiveWindow& window, const ReceivePolicy& policy,
                             TimeMarker& time_marker, Start& start)
    : senders_(senders), window_(window), policy_(policy), time_marker_(time_marker), host_(start) {
  if (!senders_.empty())
    resyncs_ = start.counter("resyncs", "a sender started again, or had a gap that is too long to fill");
}

/// Whether a waiting sender has far to go to `later`, which is another's first packet, and yet is in step with that
/// one: it has a long gap before it, or started earlier. The other then goes on waiting, until this one gets there.
bool SenderStarter::leads_to(const SenderState& sender, const Packet& later) const {
  const Sequencer& sequencer = *sender.sequencer;
  const StrayFilter& filter = sequencer.stray_filter();
  if (filter.packets().empty() || sequencer.bytes_between(filter.origin(), later, senders_.max_lead())) return false;
  if (const std::optional<std::int64_t> bytes = sequencer.bytes_between(filter.origin(), later, senders_.reach())) {
    const auto beside = std::ranges::find_if(
        filter.packets(), [&](const HeldPacket& held) { return held.packet.arrival.time_ns >= later.arrival.time_ns; });
    return *bytes > 0 &&
           (beside == filter.packets().end() || sequencer.bytes_between(beside->packet, later, senders_.max_lead()));
  }
  return std::ranges::any_of(filter.packets(),
                             [&](const HeldPacket& held) { return filter.are_near(held.packet, later); });
}

/// A waiting sender's first packet may begin inside a frame. Returns how far.
std::int64_t SenderStarter::phase_of(const SenderState& sender) const {
  const std::int64_t period = window_.period();
  const std::optional<std::int64_t> byte = sender.sequencer->position_by_own_count();
  return byte ? (*byte % period + period) % period : sender.sequencer->protocol().frame_phase(sender.origin(), period);
}

/// Starts the stream, or a new capture of it, with senders whose counts say nothing of what came before. The largest
/// group of them is lined up, and every other sender that has packets becomes unaligned. Members that are running have
/// gone on from this restart already: what they have placed stays flawed, and the rest is put off until it is in line.
void SenderStarter::start_together(Senders senders) {
  if (senders_.largest_group(senders).size() < senders.size()) {
    for (std::int64_t i = std::ssize(senders); i-- > 0;) {
      const Packet origin = senders[i]->origin();
      const auto leads = [&](const SenderState* each) { return each != senders[i] && leads_to(*each, origin); };
      if (std::ranges::any_of(senders, leads)) senders.erase(senders.begin() + i);
    }
  }

  // Each one's distance is from the group's first member, which is its centre.
  const Senders group = senders_.largest_group(senders);
  const Sequencer& centre = *group[0]->sequencer;
  std::vector<Packet> origins;
  std::vector<std::int64_t> offsets;
  for (const SenderState* sender : group) {
    if (policy_.fills_first_heap && !sender->sequencer->is_running() && !knows_gap(sender))
      sender->sequencer->stray_filter().start_with_heap();
    origins.push_back(sender->origin());
    offsets.push_back(centre.bytes_between(origins[0], origins.back(), senders_.reach()).value_or(0));
  }
  const auto is_member = [&](const SenderState& sender) { return std::ranges::count(group, &sender) > 0; };
  const auto is_running = [&](std::size_t i) { return group[i]->sequencer->is_running(); };
  const std::size_t first = std::ranges::min(std::views::iota(std::size_t{0}, group.size()), {},
                                             [&](std::size_t i) { return std::pair(is_running(i), offsets[i]); });
  // It starts where they arrived, and after all that came before them.
  std::int64_t byte = 0;
  for (const SenderState& each : senders_) {
    const Sequencer& other = *each.sequencer;
    const bool goes_on = goes_on_after(other, origins[first]) || (other.is_running() && is_member(each));
    byte = std::max(byte, goes_on ? other.origin_byte() : other.placed_end());
    if (other.needs_position()) byte = std::max(byte, each.arrived_at_byte);
  }
  for (std::size_t i = 0; i < group.size(); ++i) {
    if (is_running(i)) byte = std::max(byte, group[i]->sequencer->origin_byte() - offsets[i] + offsets[first]);
  }
  byte = senders_.frame_byte_from(byte);
  senders_.set_usual_size(origins[first].payload_bytes);
  time_marker_.start_at(window_.frames_in(byte), group[first]->sequencer->protocol().time_ns(origins[first]),
                        origins[first].arrival.time_ns);

  std::int64_t phase = phase_of(*group[first]);
  // The stream begins with a whole frame.
  if (byte == 0 && phase > 0) phase -= window_.period();
  const bool is_restart = std::ranges::any_of(group, has_restarted);
  for (SenderState& other : senders_) {
    if (is_member(other) && !other.sequencer->is_running()) continue;
    if (other.sequencer->has_started() && (is_restart || other.is_aligned()))
      set_alignment(other, is_restart ? Alignment::own_count : Alignment::too_far, byte);
    if (std::ranges::count(senders, &other) > 0 && !other.sequencer->is_running()) start_unaligned(other, byte);
  }
  for (std::size_t i = 0; i < group.size(); ++i) {
    Sequencer& sequencer = *group[i]->sequencer;
    const std::int64_t place = byte + phase + offsets[i] - offsets[first];
    set_alignment(*group[i], Alignment::aligned, is_running(i) ? std::max(byte, sequencer.end_byte()) : byte);
    is_running(i) ? sequencer.postpone(place - sequencer.origin_byte()) : start_at(*group[i], place, byte);
  }
}

/// Goes on after a gap whose length these senders know. If it is too long to fill, the frames before the earliest of
/// them are left out.
void SenderStarter::resume_together(const Senders& senders) {
  const auto position = [](const SenderState* sender) {
    return sender->sequencer->position_by_own_count().value_or(0);
  };
  const SenderState* const first = std::ranges::min(senders, {}, position);
  const std::int64_t byte = senders_.next_frame_byte();
  const std::int64_t bytes = std::max<std::int64_t>(0, position(first) - byte) / window_.period() * window_.period();
  if (bytes > 0 && (policy_.skips || !first->sequencer->has_short_gap())) {
    const std::int64_t frame = window_.frames_in(byte);
    time_marker_.skip(frame, window_.frames_in(bytes), policy_.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST);
    const Packet origin = first->sequencer->stray_filter().origin();
    if (!time_marker_.has_rate())
      time_marker_.set_time(frame, first->sequencer->protocol().time_ns(origin), origin.arrival.time_ns);
    for (const SenderState& sender : senders_) {
      // An unaligned sender that is running has no true place to keep, so it just goes on.
      if (sender.is_aligned() || !sender.sequencer->is_running())
        sender.sequencer->leave_out(bytes, senders_.usual_size());
    }
  }
  // After an overload they may be far apart. The later ones then go on waiting, until these get there.
  const std::int64_t last = position(first) + std::min(policy_.max_gap_bytes, senders_.max_lead());
  for (SenderState* sender : senders) {
    if (position(sender) <= last) start_at(*sender, position(sender));
  }
}

/// Lets a sender that cannot be lined up go on from `byte`, which starts a frame.
void SenderStarter::start_unaligned(SenderState& sender, std::int64_t byte) {
  const Sequencer& sequencer = *sender.sequencer;
  const bool has_own_count =
      sender.alignment == Alignment::own_count || (sequencer.has_started() && !sequencer.has_jumped());
  set_alignment(sender, has_own_count ? Alignment::own_count : Alignment::too_far, byte);
  start_at(sender, byte + phase_of(sender));
}

/// `start` is where a new count begins, if that is before `byte`.
void SenderStarter::start_at(SenderState& sender, std::int64_t byte, std::optional<std::int64_t> start) {
  sender.waiting_since.reset();
  sender.restart =
      has_restarted(&sender) ? std::optional(Restart{sender.origin(), sender.arrived_at_byte}) : std::nullopt;
  sender.sequencer->start_at(byte, start.value_or(byte));
}

/// The change holds from `byte` on.
void SenderStarter::set_alignment(SenderState& sender, Alignment alignment, std::int64_t byte) {
  const bool was_aligned = sender.is_aligned();
  sender.alignment = alignment;
  if (sender.is_aligned() == was_aligned) return;
  Sequencer& sequencer = *sender.sequencer;
  was_aligned ? sequencer.begin_unaligned(byte) : sequencer.end_unaligned(byte);
  const std::string message =
      text("from frame ", window_.frames_in(byte), ", sender ", sequencer.index(),
           was_aligned ? " is NOT aligned with the others, since its count does not match theirs; its samples are "
                         "kept, and marked as flawed"
                       : " is aligned with the others again");
  if (was_aligned && !std::exchange(has_warned_, true)) return host_.warn(message);
  host_.info(message);
}

void SenderStarter::note_break(std::int64_t byte) {
  if (!first_break_) first_break_ = window_.frames_in(byte);
}

}  // namespace millrace
