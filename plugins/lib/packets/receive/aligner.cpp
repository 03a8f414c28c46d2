#include "lib/packets/receive/aligner.hpp"

#include <ranges>
#include <utility>

namespace millrace {
namespace {

/// How long a sender waits for the others to start, or to show the same gap or restart.
constexpr std::chrono::seconds max_sender_wait{1};
/// A count that starts again is near the others' by chance if all are still low. So it is taken to be the same count
/// only if it is this many times larger than its distance from theirs.
constexpr std::uint64_t count_to_distance = 64;

bool is_dated(const Sequencer& sequencer, const Packet& packet) { return sequencer.protocol().time_ns(packet) != 0; }

/// Whether a packet's count, with any time stamp, can tell distances beyond one turn of a narrow count.
bool has_wide_count(const Sequencer& sequencer, const Packet& packet) {
  const Protocol& protocol = sequencer.protocol();
  return protocol.count_range() == 0 || std::isfinite(protocol.packets_between(packet, packet));
}

bool goes_on_after(const Sequencer& sequencer, const Packet& packet) {
  return sequencer.is_running() && sequencer.latest().arrival.time_ns > packet.arrival.time_ns;
}

bool knows_gap(const SenderState* sender) { return sender->sequencer->position_by_own_count().has_value(); }

/// Whether a waiting sender has begun a count of its own, so that only its packets' arrival says where they belong.
bool has_restarted(const SenderState* sender) {
  return !knows_gap(sender) && (sender->sequencer->has_started() || sender->alignment == Alignment::own_count);
}

/// Whether a sender's first packet, which the others' count puts at `byte`, is the start of a count of its own: the
/// stream has gone past that byte by more packets than the sender has ever sent.
bool starts_late(const Sequencer& sequencer, std::int64_t byte) {
  const Packet origin = sequencer.stray_filter().origin();
  const std::int64_t packets = (sequencer.filled() - byte) / origin.payload_bytes;
  // A narrow count is often low by chance.
  const std::int64_t least = sequencer.protocol().count_range() != 0 ? sequencer.stray_filter().near_packets() : 0;
  return !sequencer.has_started() && !is_dated(sequencer, origin) && packets > least &&
         std::cmp_greater(packets, sequencer.protocol().sent_before(origin));
}

}  // namespace

Aligner::Aligner(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
                 TimeMarker& time_marker, Start& start)
    : readers_(readers),
      window_(window),
      policy_(policy),
      time_marker_(time_marker),
      host_(start),
      is_live_(readers.reader(0).is_live()),
      latency_(start.latency_s()),
      timeouts_(readers, window, latency_) {
  for (std::size_t reader = 0; reader < readers.size(); ++reader) {
    const std::vector<Demultiplexer*> demuxes = readers.reader(reader).demuxes();
    for (const Demultiplexer* demux : demuxes) {
      for (const auto& writer : demux->writers()) {
        if (auto* raw = dynamic_cast<RawWriter*>(writer.get())) raw_ = raw;
        if (auto* sequencer = dynamic_cast<Sequencer*>(writer.get()))
          senders_.push_back({sequencer, reader, demuxes.size() * demux->writers().size() > 1});
      }
    }
  }
  if (!senders_.empty())
    resyncs_ = start.counter("resyncs", "a sender started again, or had a gap that is too long to fill");
}

bool Aligner::update(bool is_ending) {
  const Clock::time_point now = Clock::now();
  if (raw_ != nullptr) update_raw(is_ending);
  for (SenderState& sender : senders_) {
    sender.sequencer->flush_backlog();
    if (is_live_) timeouts_.expire_time_check(sender, now);
    if (is_ending) sender.sequencer->decide_held_packets();
  }
  if (!is_ending) suspend_to_realign();
  confirm_lone_packets(is_ending);
  const bool has_positioned = fill_short_gaps() || position_waiting_senders(is_ending, now);
  if (is_live_) timeouts_.expire(senders_, usual_size_, now);
  if (!has_positioned) timeouts_.unblock(senders_, usual_size_);
  return has_positioned;
}

void Aligner::update_raw(bool is_ending) {
  if (is_ending) raw_->begin();
  if (is_live_) raw_->expire(now_ns(), std::llround(latency_ / 4 / std::chrono::nanoseconds(1)));
  raw_->flush_backlog();
  if (const std::optional<std::int64_t> arrival_ns = raw_->first_arrival_ns();
      arrival_ns && !std::exchange(has_begun_, true))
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

/// Suspends each unaligned sender that has come within reach of the leader, so that its next packets join it. Half the
/// reach is asked for, or one at the limit would come and go.
void Aligner::suspend_to_realign() {
  const Sequencer* const leader = find_leader();
  for (const SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    if (leader == nullptr || sender.is_aligned() || !sequencer.is_running()) continue;
    const Packet& latest = sequencer.latest();
    const bool is_comparable =
        is_dated(sequencer, latest) || (sender.alignment == Alignment::too_far && has_wide_count(sequencer, latest));
    if (is_comparable && leader->position_of(latest, reach() / 2)) sequencer.suspend_here();
  }
}

/// A gap of up to `max_gap` that only a clock has shown is filled like one in the count, whatever the others do.
bool Aligner::fill_short_gaps() {
  bool any = false;
  for (SenderState& sender : senders_) {
    const Sequencer& sequencer = *sender.sequencer;
    if (!sequencer.needs_position() || !sequencer.has_jumped_in_time()) continue;
    const std::optional<std::int64_t> byte = sequencer.position_by_own_count();
    if (!byte || *byte - sequencer.end_byte() > sequencer.max_gap_bytes()) continue;
    if (*byte > sequencer.end_byte()) note_break(sequencer.end_byte());
    if (policy_.skips) {
      resume_together({&sender});
    } else {
      start_at(sender, *byte);
    }
    any = true;
  }
  return any;
}

/// Lets the senders that are within reach of the leader join it, and hands the rest to `position_far_senders`.
bool Aligner::position_waiting_senders(bool is_ending, Clock::time_point now) {
  const Sequencer* const leader = find_leader();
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
      note_arrival(sender);
      sender.taken_before_wait.clear();
      for (const SenderState& each : senders_) sender.taken_before_wait.push_back(each.sequencer->taken_bytes());
    }
    std::optional<std::int64_t> byte = leader != nullptr ? position_beside(sender, *leader) : std::nullopt;
    if (byte && starts_late(sequencer, *byte)) {
      set_alignment(sender, Alignment::own_count, sender.arrived_at_byte);
      byte.reset();
    }
    // An unaligned sender whose socket has overflowed has nothing to gain by waiting, and would only lose more.
    const bool goes_on = has_aligned && !sender.is_aligned() && sequencer.has_overflowed();
    if (!byte && !goes_on) {
      far.push_back(&sender);
    } else if (!is_ending && !has_enough_packets(sender, now)) {
      continue;
    } else if (byte) {
      // Its count has been set to the others', which is no loss.
      if (sender.alignment == Alignment::own_count && !is_dated(sequencer, sequencer.latest())) sequencer.forget_gap();
      set_alignment(sender, Alignment::aligned, sequencer.filled());
      start_at(sender, *byte);
      has_joined = true;
    } else {
      resyncs_.add(1);
      start_unaligned(sender, next_frame_byte());
      has_gone_on = true;
    }
  }
  // One that has joined may be a new leader, whom the far ones can reach.
  return has_joined || (!far.empty() && position_far_senders(far, is_ending, now)) || has_gone_on;
}

bool Aligner::position_far_senders(const Senders& far, bool is_ending, Clock::time_point now) {
  const bool has_backlog = std::ranges::any_of(senders_, [&](const SenderState& other) {
    const auto is_older = [&](const SenderState* waiting) { return has_older_packets(other, *waiting); };
    return (!is_ending || other.sequencer->has_backlog()) && std::ranges::any_of(far, is_older);
  });
  bool must_go_on = false;
  for (SenderState* sender : far) must_go_on |= !make_way(*sender);
  if (!must_go_on && (has_backlog || !(is_ending || is_wait_over(far, now)))) return false;

  const Senders successors = choose_successors(far);
  const bool takes_over = !successors.empty() && (have_others_stopped(successors, is_ending, now) ||
                                                  std::ssize(largest_group(successors)) >
                                                      std::ranges::count_if(senders_, &SenderState::can_lead));
  if (has_begun_) note_break(std::ranges::min(far, {}, &SenderState::arrived_at_byte)->arrived_at_byte);
  if (!takes_over) {
    resyncs_.add(std::ssize(far));
    for (SenderState* sender : far) start_unaligned(*sender, frame_byte_from(sender->arrived_at_byte));
    return true;
  }
  if (std::exchange(has_begun_, true)) resyncs_.add(1);
  // From the start on, what a sender holds while it waits may become its lead.
  for (const SenderState& sender : senders_) {
    if (sender.shares_reader) sender.sequencer->stray_filter().hold_at_most(shared_lead());
  }
  knows_gap(successors[0]) ? resume_together(successors) : start_together(successors);
  return true;
}

/// Fills a far sender in if it keeps the window from moving, but never over the place of the packets that it holds.
/// False if that is not enough.
bool Aligner::make_way(SenderState& sender) {
  if (!holds_up_others(sender)) return true;
  Sequencer& sequencer = *sender.sequencer;
  note_arrival(sender);
  // The others may yet come to the same gap, and then its packets belong after all that they have now.
  if (!has_restarted(&sender) && !runs_beside_others(sender)) sender.arrived_at_byte = end_byte();
  const std::int64_t own = sequencer.position_by_own_count().value_or(INT64_MAX);
  const bool may_resume = sender.is_aligned() && own >= sequencer.filled();
  sequencer.give_up(may_resume ? std::min(own, sender.arrived_at_byte) : sender.arrived_at_byte, usual_size_);
  return !holds_up_others(sender);
}

/// If a waiting sender holds all its packets that have come, they end about where those of the others that go on do.
/// Some of those may be placed ahead of their arrival, to be in line, so the one that is furthest back counts.
void Aligner::note_arrival(SenderState& sender) const {
  const Sequencer& sequencer = *sender.sequencer;
  sender.arrived_at_byte = std::max(sender.arrived_at_byte, sequencer.end_byte());
  if (!sender.shares_reader && readers_.state(sender.reader) != DatagramReader::State::drained) return;
  const Packet origin = sender.origin();
  std::int64_t end = end_byte();
  for (const SenderState& other : senders_) {
    if (goes_on_after(*other.sequencer, origin)) end = std::min(end, other.sequencer->end_byte());
  }
  const std::int64_t held_bytes = std::ssize(sequencer.stray_filter().packets()) * origin.payload_bytes;
  sender.arrived_at_byte = std::max(sender.arrived_at_byte, end - held_bytes);
}

const Sequencer* Aligner::find_leader() const {
  const Sequencer* leader = nullptr;
  for (const SenderState& sender : senders_) {
    if (sender.can_lead() && (leader == nullptr || sender.sequencer->placed_end() > leader->placed_end()))
      leader = sender.sequencer;
  }
  return leader;
}

/// Returns the byte that lines a waiting sender up with the leader, if that is known and within reach.
std::optional<std::int64_t> Aligner::position_beside(const SenderState& sender, const Sequencer& leader) const {
  const Sequencer& sequencer = *sender.sequencer;
  const Packet origin = sequencer.stray_filter().origin();
  const auto distance = [&](std::int64_t byte) { return std::abs(byte - leader.end_byte()); };
  const std::optional<std::int64_t> own = sequencer.position_by_own_count();
  const bool is_own_near = own && sender.is_aligned() && distance(*own) <= reach();
  if (is_own_near && sequencer.has_jumped_in_time()) return own;

  std::optional<std::int64_t> byte = leader.position_of(origin, reach());
  if (byte && (sequencer.has_started() || has_restarted(&sender)) && !is_dated(sequencer, origin)) {
    const bool is_new_count = !sequencer.has_jumped() || sender.alignment == Alignment::own_count;
    const auto packets = static_cast<std::uint64_t>(std::abs(*byte - leader.placed_end()) / origin.payload_bytes);
    const bool is_no_chance = sequencer.protocol().count_range() == 0
                                  ? packets * count_to_distance <= sequencer.protocol().sent_before(origin)
                                  : sequencer.has_jumped();
    // If a gap in its own count explains where the stream is as well as the leader's count does, it has kept its own.
    const bool is_set_anew = is_no_chance && (!own || distance(*byte) < distance(*own));
    if (!has_wide_count(sequencer, origin) || (is_new_count && !is_set_anew)) byte.reset();
  }
  return byte || !is_own_near ? byte : own;
}

/// Whether a waiting sender holds enough packets to tell which is its first, or can wait for no more.
bool Aligner::has_enough_packets(const SenderState& sender, Clock::time_point now) const {
  const StrayFilter& filter = sender.sequencer->stray_filter();
  return filter.has_enough() || filter.is_full() ||
         (sender.shares_reader && readers_.state(sender.reader) == DatagramReader::State::blocked) ||
         (is_live_ && now - sender.waiting_since.value_or(now) >= latency_ / 4);
}

/// Whether a waiting sender can hold no more packets, and so keeps those of `other` from being read.
bool Aligner::blocks_reader_of(const SenderState& other) const {
  return std::ranges::any_of(senders_, [&](const SenderState& sender) {
    return sender.reader == other.reader && sender.sequencer->stray_filter().is_full();
  });
}

/// Whether `other` still has packets to place that came before `waiting` began to wait, and may show the same gap.
/// Under overload its socket is never drained, so this also ends once it has taken as much as could have been queued.
bool Aligner::has_older_packets(const SenderState& other, const SenderState& waiting) const {
  const Sequencer& sequencer = *other.sequencer;
  if (!other.is_aligned() || !sequencer.has_started() || sequencer.needs_position()) return false;
  const bool has_unread =
      is_live_ && readers_.state(other.reader) != DatagramReader::State::drained && !blocks_reader_of(other);
  const std::int64_t queued =
      readers_.reader(other.reader).capacity_bytes() + 2 * max_held_packets * sequencer.latest().payload_bytes;
  return (has_unread || (sequencer.is_running() && sequencer.has_backlog())) &&
         sequencer.taken_bytes() - waiting.taken_before_wait[sequencer.index()] < queued;
}

/// Whether a running sender has packets that it cannot place until the window moves.
bool Aligner::is_blocked(const SenderState& sender) const {
  const bool has_unread = readers_.state(sender.reader) == DatagramReader::State::blocked && !blocks_reader_of(sender);
  return !sender.sequencer->needs_position() && (has_unread || sender.sequencer->has_backlog());
}

bool Aligner::holds_up_others(const SenderState& sender) const {
  return sender.sequencer->filled() < window_.byte_of(window_.first_frame + window_.tile) &&
         std::ranges::any_of(senders_, [&](const SenderState& other) { return is_blocked(other); });
}

/// Whether a waiting sender goes on sending, and the others are placing packets that came no earlier than its own.
bool Aligner::runs_beside_others(const SenderState& sender) const {
  const Sequencer& sequencer = *sender.sequencer;
  const bool is_sending = sender.shares_reader || sequencer.stray_filter().is_full() ||
                          sequencer.progress() != sender.progress || sender.last_packet > sender.waiting_since;
  return is_sending && std::ranges::all_of(senders_, [&](const SenderState& other) {
           const bool has_caught_up = other.reader == sender.reader ||
                                      readers_.reader(other.reader).caught_up_ns() >= sender.origin().arrival.time_ns;
           return other.sequencer->needs_position() || (has_caught_up && !other.sequencer->has_backlog());
         });
}

/// Whether `other` has gone on from the restart that `waiting` now shows, and can be held back to line up with it.
bool Aligner::has_restarted_before(const SenderState& other, const SenderState& waiting) const {
  if (!other.restart || !other.sequencer->is_running() || !has_restarted(&waiting)) return false;
  // If both are aligned, that restart was an earlier one, which they shared.
  if (other.is_aligned() && waiting.is_aligned()) return false;
  const Packet origin = waiting.origin();
  const std::chrono::nanoseconds earlier(origin.arrival.time_ns - other.restart->origin.arrival.time_ns);
  // Its lead stays in its socket from then on, where the kernel may charge twice the size for each packet.
  const std::int64_t room =
      std::max(shared_lead(), other.shares_reader ? 0 : readers_.reader(other.reader).capacity_bytes() / 3);
  return earlier <= max_sender_wait && waiting.arrived_at_byte - other.restart->byte <= room &&
         waiting.sequencer->bytes_between(origin, other.restart->origin, room);
}

bool Aligner::is_wait_over(const Senders& far, Clock::time_point now) const {
  // An unaligned or silent sender can add nothing to a gap of known length, but it may take part in a restart.
  const bool is_restart = !std::ranges::all_of(far, knows_gap);
  bool expects_others = false;
  for (const SenderState& other : senders_) {
    if (other.sequencer->needs_position() || has_restarted_before(other, *far[0])) continue;
    if (!is_restart && (other.is_silent || !other.is_aligned())) continue;
    if (blocks_reader_of(other)) return true;
    expects_others = true;
  }
  if (!expects_others)
    return std::ranges::all_of(far, [&](const SenderState* sender) { return has_enough_packets(*sender, now); }) ||
           std::ranges::any_of(far,
                               [](const SenderState* sender) { return sender->sequencer->stray_filter().is_full(); });
  return is_live_ && std::ranges::any_of(far, [&](SenderState* sender) {
           // One that has restarted can be lined up later, so it need not risk its socket while the others go on.
           const bool is_left_behind = has_restarted(sender) && sender->sequencer->stray_filter().is_full() &&
                                       !have_others_stopped({sender}, false, now);
           return is_left_behind || now - sender->waiting_since.value_or(now) >= max_sender_wait ||
                  readers_.is_about_to_overflow(sender->reader);
         });
}

/// Returns the far senders that are best placed to carry the stream on. Either all of them know their gap, or none
/// does. After a restart they are followed by those that have gone on from it already.
Aligner::Senders Aligner::choose_successors(const Senders& far) {
  Senders aligned;
  Senders restarted;
  Senders unaligned;
  const std::int64_t earliest = end_byte() - reach();
  for (SenderState* sender : far) {
    const std::optional<std::int64_t> own = sender->sequencer->position_by_own_count();
    if (!own) restarted.push_back(sender);
    if (own && *own >= earliest) (sender->is_aligned() ? aligned : unaligned).push_back(sender);
  }
  if (!aligned.empty()) return aligned;
  if (restarted.empty()) return unaligned;
  for (SenderState& other : senders_) {
    if (has_restarted_before(other, *restarted[0])) restarted.push_back(&other);
  }
  return restarted;
}

/// Whether the aligned senders that are running stopped before the successors came back.
bool Aligner::have_others_stopped(const Senders& successors, bool is_ending, Clock::time_point now) const {
  const Sequencer* const leader = find_leader();
  if (leader == nullptr) return true;
  if (std::ranges::any_of(senders_, [&](const SenderState& each) { return each.can_lead() && is_blocked(each); }))
    return false;
  return std::ranges::any_of(successors, [&](const SenderState* successor) {
    const Sequencer& sequencer = *successor->sequencer;
    if (!sequencer.has_started() || sequencer.is_running()) return false;
    // Had the leader gone on, it would be past this sender's old end by about as much as this sender now holds.
    const std::int64_t held_bytes = std::ssize(sequencer.stray_filter().packets()) * usual_size_;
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

/// Returns the most senders whose origins are within reach of one of them. In a tie, the sender that is listed first
/// wins.
Aligner::Senders Aligner::largest_group(const Senders& senders) const {
  std::vector<Packet> origins;
  for (const SenderState* sender : senders) origins.push_back(sender->origin());
  Senders largest;
  for (std::size_t centre = 0; centre < senders.size() && largest.size() < senders.size(); ++centre) {
    Senders group{senders[centre]};
    for (std::size_t i = 0; i < senders.size(); ++i) {
      if (i != centre && senders[centre]->sequencer->bytes_between(origins[centre], origins[i], reach()))
        group.push_back(senders[i]);
    }
    if (group.size() > largest.size()) largest = std::move(group);
  }
  return largest;
}

/// Starts the stream, or a new capture of it, with senders whose counts say nothing of what came before. The largest
/// group of them is lined up, and every other sender that has packets becomes unaligned. Members that are running have
/// gone on from this restart already: what they have placed stays flawed, and the rest is put off until it is in line.
void Aligner::start_together(Senders senders) {
  // One that begins only after a long gap in another's packets goes on waiting, until that one gets there.
  const auto leads_to = [&](const SenderState* sender, const Packet& later) {
    const StrayFilter& filter = sender->sequencer->stray_filter();
    const auto is_near = [&](const HeldPacket& held) { return filter.are_near(held.packet, later); };
    return std::ranges::any_of(filter.packets(), is_near) &&
           !sender->sequencer->bytes_between(filter.origin(), later, reach());
  };
  if (largest_group(senders).size() < senders.size()) {
    for (std::int64_t i = std::ssize(senders); i-- > 0;) {
      const Packet origin = senders[i]->origin();
      const auto leads = [&](const SenderState* each) { return each != senders[i] && leads_to(each, origin); };
      if (std::ranges::any_of(senders, leads)) senders.erase(senders.begin() + i);
    }
  }

  // Each one's distance is from the group's first member, which is its centre.
  const Senders group = largest_group(senders);
  const Sequencer& centre = *group[0]->sequencer;
  std::vector<Packet> origins;
  std::vector<std::int64_t> offsets;
  for (const SenderState* sender : group) {
    origins.push_back(sender->origin());
    offsets.push_back(centre.bytes_between(origins[0], origins.back(), reach()).value_or(0));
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
  byte = frame_byte_from(byte);
  usual_size_ = origins[first].payload_bytes;
  time_marker_.start_at(window_.frames_in(byte), group[first]->sequencer->protocol().time_ns(origins[first]),
                        origins[first].arrival.time_ns);

  const bool is_restart = std::ranges::any_of(group, has_restarted);
  for (SenderState& other : senders_) {
    if (is_member(other) && !other.sequencer->is_running()) continue;
    if (other.sequencer->has_started() && (is_restart || other.is_aligned()))
      set_alignment(other, is_restart ? Alignment::own_count : Alignment::too_far, byte);
    if (std::ranges::count(senders, &other) > 0 && !other.sequencer->is_running()) start_unaligned(other, byte);
  }
  for (std::size_t i = 0; i < group.size(); ++i) {
    Sequencer& sequencer = *group[i]->sequencer;
    const std::int64_t place = byte + offsets[i] - offsets[first];
    set_alignment(*group[i], Alignment::aligned, is_running(i) ? std::max(byte, sequencer.end_byte()) : byte);
    is_running(i) ? sequencer.postpone(place - sequencer.origin_byte()) : start_at(*group[i], place, byte);
  }
}

/// Goes on after a gap whose length these senders know. The frames before the earliest of them are left out.
void Aligner::resume_together(const Senders& senders) {
  const auto position = [](const SenderState* sender) {
    return sender->sequencer->position_by_own_count().value_or(0);
  };
  const SenderState* const first = std::ranges::min(senders, {}, position);
  const std::int64_t byte = next_frame_byte();
  const std::int64_t bytes = std::max<std::int64_t>(0, position(first) - byte) / window_.period() * window_.period();
  if (bytes > 0) {
    const std::int64_t frame = window_.frames_in(byte);
    time_marker_.skip(frame, window_.frames_in(bytes), policy_.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST);
    const Packet origin = first->sequencer->stray_filter().origin();
    if (!time_marker_.has_rate())
      time_marker_.set_time(frame, first->sequencer->protocol().time_ns(origin), origin.arrival.time_ns);
    for (const SenderState& sender : senders_) {
      // An unaligned sender that is running has no true place to keep, so it just goes on.
      if (sender.is_aligned() || !sender.sequencer->is_running()) sender.sequencer->leave_out(bytes, usual_size_);
    }
  }
  // After an overload they may be far apart. The later ones then go on waiting, until these get there.
  for (SenderState* sender : senders) {
    if (position(sender) - byte <= policy_.max_gap_bytes + window_.period()) start_at(*sender, position(sender));
  }
}

/// Lets a sender that cannot be lined up go on from `byte`, which starts a frame.
void Aligner::start_unaligned(SenderState& sender, std::int64_t byte) {
  const Sequencer& sequencer = *sender.sequencer;
  const bool has_own_count =
      sender.alignment == Alignment::own_count || (sequencer.has_started() && !sequencer.has_jumped());
  set_alignment(sender, has_own_count ? Alignment::own_count : Alignment::too_far, byte);
  // After a gap, its first packet may begin inside a frame.
  const std::int64_t phase = sequencer.position_by_own_count().value_or(0) % window_.period();
  start_at(sender, byte + (phase + window_.period()) % window_.period());
}

/// `start` is where a new count begins, if that is before `byte`.
void Aligner::start_at(SenderState& sender, std::int64_t byte, std::optional<std::int64_t> start) {
  sender.waiting_since.reset();
  sender.restart =
      has_restarted(&sender) ? std::optional(Restart{sender.origin(), sender.arrived_at_byte}) : std::nullopt;
  sender.sequencer->start_at(byte, start.value_or(byte));
}

/// The change holds from `byte` on.
void Aligner::set_alignment(SenderState& sender, Alignment alignment, std::int64_t byte) {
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

void Aligner::note_break(std::int64_t byte) {
  if (!first_break_) first_break_ = window_.frames_in(byte);
}

std::int64_t Aligner::end_byte() const {
  std::int64_t end = 0;
  for (const SenderState& sender : senders_) end = std::max(end, sender.sequencer->end_byte());
  return end;
}

std::int64_t Aligner::frame_byte_from(std::int64_t byte) const {
  return (byte + window_.period() - 1) / window_.period() * window_.period();
}

bool Aligner::finish(bool evenly) {
  bool is_done = raw_ == nullptr || raw_->flush_backlog();
  for (const SenderState& sender : senders_) is_done &= sender.sequencer->finish();
  const std::int64_t end = end_byte();
  for (const SenderState& sender : senders_) {
    Sequencer& sequencer = *sender.sequencer;
    if (sequencer.needs_position() || (!evenly && sequencer.is_running() && !sender.is_silent)) continue;
    // The packets for its holes may be in its backlog, so it gives up only what keeps the window from moving.
    const std::int64_t first_tile_end = window_.byte_of(window_.first_frame + window_.tile);
    sequencer.give_up(sequencer.has_backlog() ? std::min(end, first_tile_end) : end, usual_size_);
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
