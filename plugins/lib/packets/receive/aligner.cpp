#include "lib/packets/receive/aligner.hpp"

#include <ranges>

namespace millrace {
namespace {

using namespace std::chrono_literals;

/// How long the first sender waits for the others, at the start and after they start again.
constexpr auto start_patience = 1s;
/// How long one whose count has jumped waits for others that are still working through their backlog.
constexpr auto backlog_patience = 30s;

/// A slow stream's packets on trial wait this long for enough others to judge them by.
constexpr auto trial_patience = 1s;

}  // namespace

Aligner::Aligner(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
                 TimeMarker& time_marker, Start& start)
    : readers_(readers),
      window_(window),
      policy_(policy),
      time_marker_(time_marker),
      host_(start),
      is_live_(readers.reader(0).is_live()),
      latency_(start.latency_s()) {
  for (std::size_t reader = 0; reader < readers.size(); ++reader) {
    const std::vector<Demultiplexer*> demuxes = readers.reader(reader).demuxes();
    for (const Demultiplexer* demux : demuxes) {
      for (const auto& plane : demux->writers()) {
        if (auto* raw = dynamic_cast<RawWriter*>(plane.get())) raw_ = raw;
        if (auto* sequencer = dynamic_cast<Sequencer*>(plane.get()))
          senders_.push_back({sequencer, reader, demuxes.size() * demux->writers().size() > 1});
      }
    }
  }
  if (!senders_.empty())
    resyncs_ = start.counter("resyncs", "a sender started again, or had a gap that is too long to fill");
}

std::int64_t Aligner::end_byte() const {
  std::int64_t end = 0;
  for (const Sender& sender : senders_) end = std::max(end, sender.plane->end_byte());
  return end;
}

std::int64_t Aligner::next_frame_byte() const {
  return (end_byte() + window_.period() - 1) / window_.period() * window_.period();
}

void Aligner::note_break(std::int64_t byte) {
  if (!first_break_) first_break_ = window_.frames_in(byte);
}

/// A packet that no other has followed may be a stray.
void Aligner::confirm_lone_packets(bool is_ending) {
  for (const Sender& sender : senders_) {
    StrayFilter& stray_filter = sender.plane->stray_filter();
    if (stray_filter.packets().empty() || stray_filter.is_confirmed()) continue;
    const Packet origin = stray_filter.origin();
    const Protocol& protocol = sender.plane->protocol();
    bool is_alone = true;
    bool fits = false;
    for (const Sender& other : senders_) {
      const Sequencer& plane = *other.plane;
      if (!plane.is_running() && !plane.needs_position()) continue;
      is_alone = false;
      const Packet known = plane.is_running() ? plane.latest() : plane.stray_filter().origin();
      fits = plane.bytes_between(known, origin, stray_filter.near_packets() * known.payload_bytes).has_value();
      if (fits) break;
    }
    const bool is_overdue =
        is_live_ && protocol.sent_before(origin) == 0 && now_ns() - origin.arrival.time_ns >= lone_packet_wait_ns;
    if (fits || (is_alone && (is_ending || is_overdue))) stray_filter.confirm();
  }
}

/// A gap that only time has shown is filled as one in the count is, whatever the other senders do.
bool Aligner::fill_short_gaps() {
  bool any = false;
  for (const Sender& sender : senders_) {
    Sequencer& plane = *sender.plane;
    if (!plane.needs_position() || !plane.has_jumped_in_time()) continue;
    const std::optional<std::int64_t> byte = plane.position_by_own_count();
    if (!byte || *byte - plane.end_byte() > plane.max_gap_bytes()) continue;
    if (*byte > plane.end_byte()) note_break(plane.end_byte());
    if (policy_.skips) {
      resume_together({&plane});
    } else {
      plane.start_at(*byte);
    }
    any = true;
  }
  return any;
}

/// Each knows the length of its gap. The frames that all have missed are left out.
void Aligner::resume_together(const std::vector<Sequencer*>& callers) {
  const auto position_by_own_count = [](const Sequencer* caller) {
    return caller->position_by_own_count().value_or(0);
  };
  const Sequencer& first = *std::ranges::min(callers, {}, position_by_own_count);
  const std::int64_t byte = next_frame_byte();
  const std::int64_t bytes =
      std::max<std::int64_t>(0, position_by_own_count(&first) - byte) / window_.period() * window_.period();
  if (bytes > 0) {
    time_marker_.skip(window_.frames_in(byte), window_.frames_in(bytes),
                      policy_.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST);
    const Packet origin = first.stray_filter().origin();
    if (!time_marker_.has_rate())
      time_marker_.set_time(window_.frames_in(byte), first.protocol().time_ns(origin), origin.arrival.time_ns);
    for (const Sender& sender : senders_) sender.plane->leave_out(bytes, usual_size_);
  }
  // After an overload they may be far apart. The later ones then wait for these to get there.
  for (Sequencer* caller : callers) {
    if (position_by_own_count(caller) - byte <= policy_.max_gap_bytes + window_.period())
      caller->start_at(position_by_own_count(caller));
  }
}

void Aligner::start_together(std::vector<Sequencer*> callers) {
  const auto apart = [&, &clock = *callers[0]](const Packet& from, const Packet& to) {
    return clock.bytes_between(from, to, reach());
  };
  // One that begins only after a long gap in another's packets waits for that one to get there.
  const auto leads_to = [&](const Sequencer& caller, const Packet& own, const Packet& origin) {
    const auto meets = [&](const HeldPacket& held) { return caller.stray_filter().are_near(held.packet, origin); };
    return !apart(own, origin) && std::ranges::any_of(caller.stray_filter().packets(), meets);
  };
  std::vector<Packet> origins;
  for (Sequencer* caller : callers) origins.push_back(caller->stray_filter().origin());
  for (std::int64_t late = std::ssize(callers); late-- > 0;) {
    const auto leads = [&](std::size_t i) { return leads_to(*callers[i], origins[i], origins[late]); };
    if (std::ranges::none_of(std::views::iota(std::size_t{0}, callers.size()), leads)) continue;
    callers.erase(callers.begin() + late);
    origins.erase(origins.begin() + late);
  }
  const Packet first =
      std::ranges::min(origins, {}, [&](const Packet& origin) { return apart(origins[0], origin).value_or(0); });
  const std::int64_t byte = next_frame_byte();
  usual_size_ = first.payload_bytes;
  time_marker_.start_at(window_.frames_in(byte), callers[0]->protocol().time_ns(first), first.arrival.time_ns);
  for (std::size_t i = 0; i < callers.size(); ++i) {
    const std::optional<std::int64_t> bytes = apart(first, origins[i]);
    if (!bytes && !std::exchange(has_warned_, true))
      host_.warn(text("sender ", callers[i]->index(),
                      " has another count or length than the others, so it is NOT aligned with them"));
    callers[i]->start_at(byte + bytes.value_or(0));
  }
}

std::optional<std::int64_t> Aligner::place_beside(const Sequencer& caller, const Sequencer& leader) const {
  std::optional<std::int64_t> own = caller.position_by_own_count();
  if (own && std::abs(*own - leader.end_byte()) > reach()) own.reset();
  if (own && caller.has_jumped_in_time()) return own;
  // One that has started again by itself may well have a count that is near the others' by chance, but not a date.
  const Packet origin = caller.stray_filter().origin();
  const bool is_new = caller.has_started() && !caller.has_jumped() && caller.protocol().time_ns(origin) == 0;
  const std::optional<std::int64_t> byte = leader.position_of(origin, is_new ? 0 : reach());
  return byte ? byte : own;
}

void Aligner::join(Sequencer& caller, const Sequencer& leader) {
  std::optional<std::int64_t> byte = place_beside(caller, leader);
  if (!byte) {
    byte = next_frame_byte();
    resyncs_.add(1);
    note_break(*byte);
    if (!std::exchange(has_warned_, true))
      host_.warn(text("sender ", caller.index(), " does not count as the others do, so from frame ",
                      window_.frames_in(*byte), " it is NOT aligned with them"));
  }
  caller.start_at(*byte);
}

/// Whether they are back from an outage and it is not. Had it gone on meanwhile, it would be well past where they
/// stopped.
bool Aligner::has_outlasted(const std::vector<Sequencer*>& callers, const Sequencer& leader) const {
  const auto is_ahead = [&](const Sequencer* caller) {
    return leader.placed_end() < caller->placed_end() + std::ssize(caller->stray_filter().packets()) * usual_size_ / 2;
  };
  const auto is_beyond = [&](const Sequencer* caller) {
    return caller->has_started() && !place_beside(*caller, leader);
  };
  return std::ranges::all_of(callers, is_beyond) && std::ranges::any_of(callers, is_ahead);
}

bool Aligner::answer_calls(bool is_ending, Clock::time_point now) {
  std::vector<Sequencer*> callers;
  const Sequencer* leader = nullptr;
  bool holds_others_up = false;
  bool has_backlog = false;
  bool has_others = false;
  for (const Sender& sender : senders_) {
    Sequencer& plane = *sender.plane;
    if (plane.needs_position()) callers.push_back(&plane);
    if (plane.is_running() && !sender.is_silent && (leader == nullptr || plane.placed_end() > leader->placed_end()))
      leader = &plane;
    has_others |= !plane.needs_position() && !sender.is_silent;
    has_backlog |= plane.is_running() && !is(sender, DatagramReader::State::drained);
    holds_others_up |= sender.shares_reader && is(sender, DatagramReader::State::blocked);
  }
  if (callers.empty()) return false;
  // Its socket overflows while it waits, which makes the next jump. So one that is out of line anyway does not wait.
  const auto is_astray = [&](Sequencer* caller) {
    return caller->has_started() && !(has_warned_ && caller->has_jumped()) && !place_beside(*caller, *leader);
  };
  // What the others have read already may hold the same jump. They need room to get there.
  const auto is_behind = [](const Sender& sender) { return sender.plane->is_running() && sender.plane->has_backlog(); };
  const auto is_beyond = [&](const Sequencer* caller) { return !place_beside(*caller, *leader); };
  if (leader != nullptr && std::ranges::any_of(senders_, is_behind) && std::ranges::any_of(callers, is_beyond)) {
    for (Sequencer* caller : callers) {
      if (is_beyond(caller)) caller->give_up(end_byte(), usual_size_);
    }
    called_.reset();
    return false;
  }
  const auto waited = now - *(called_ = called_.value_or(now));
  const auto patience =
      has_backlog && std::ranges::any_of(callers, &Sequencer::has_jumped) ? backlog_patience : start_patience;
  const bool expects_more = has_others && (leader == nullptr || std::ranges::any_of(callers, is_astray));
  const auto has_enough = [](const Sequencer* caller) { return caller->stray_filter().has_enough(); };
  const bool is_ready = std::ranges::all_of(callers, has_enough) || (is_live_ && waited >= latency_ / 4);
  if (!is_ending && !holds_others_up && !(expects_more ? is_live_ && waited >= patience : is_ready)) return false;
  called_.reset();
  if (leader != nullptr && !has_outlasted(callers, *leader)) {
    for (Sequencer* caller : callers) join(*caller, *leader);
    return true;
  }
  if (std::exchange(has_begun_, true)) {
    resyncs_.add(1);
    note_break(end_byte());
  }
  // Those that know their gap give the others their time.
  std::vector<Sequencer*> sure = callers;
  std::erase_if(sure, [](const Sequencer* caller) { return !caller->position_by_own_count(); });
  sure.empty() ? start_together(callers) : resume_together(sure);
  return true;
}

void Aligner::expire_trial(Sender& sender, Clock::time_point now) {
  Sequencer& plane = *sender.plane;
  if (plane.packets_in_time_check() == 0) return sender.doubted_since.reset();
  const auto waited = now - *(sender.doubted_since = sender.doubted_since.value_or(now));
  const bool is_overdue = waited >= latency_ / 4 && (plane.packets_in_time_check() >= 4 || waited >= trial_patience);
  if (!is(sender, DatagramReader::State::drained) || !is_overdue) return;
  plane.end_time_check();
  sender.doubted_since.reset();
}

/// Nothing is given up for being overdue while it may still be waiting in the socket.
void Aligner::expire(Sender& sender, std::int64_t furthest, Clock::time_point now) {
  Sequencer& plane = *sender.plane;
  const bool is_drained = is(sender, DatagramReader::State::drained) && plane.packets_in_time_check() == 0;
  if (plane.filled() >= sender.holes_end) {
    sender.holes_end = plane.end_byte();
    sender.holes_since = now;
  } else if (is_drained && now - sender.holes_since >= latency_ / 4) {
    plane.give_up(std::min(std::exchange(sender.holes_end, 0), plane.end_byte()), usual_size_);
  }

  const bool has_news = std::exchange(sender.progress, plane.progress()) != plane.progress();
  if (has_news || plane.filled() >= furthest) sender.heard = now;
  sender.is_silent =
      !has_news && (sender.is_silent ||
                    (is_drained && now - sender.heard >= std::max<std::chrono::duration<double>>(latency_, 20ms)));
  // The others must go on while one waits for them, or they too would overflow.
  if (plane.needs_position() ? plane.has_started() : sender.is_silent) plane.give_up(furthest, usual_size_);
}

/// A full room that cannot move, since the packets that it waits for would come through the same feed.
void Aligner::unblock() {
  const std::int64_t needed = window_.byte_of(window_.first_frame + window_.tile);
  for (const Sender& sender : senders_) {
    if (!is(sender, DatagramReader::State::blocked) || sender.plane->filled() >= needed) continue;
    sender.plane->end_time_check();
    if (sender.plane->filled() < needed && !sender.plane->needs_position())
      sender.plane->give_up(needed + (sender.shares_reader ? (window_.end - window_.begin) / 2 : 0), usual_size_);
  }
}

void Aligner::update_raw(bool is_ending) {
  if (is_ending) raw_->begin();
  if (is_live_) raw_->expire(now_ns(), std::llround(latency_ / 4 / 1ns));
  raw_->flush_backlog();
  if (const std::optional<std::int64_t> arrival_ns = raw_->first_arrival_ns();
      arrival_ns && !std::exchange(has_begun_, true))
    time_marker_.start_at(0, 0, *arrival_ns);
}

bool Aligner::update(bool is_ending) {
  const Clock::time_point now = Clock::now();
  if (raw_ != nullptr) update_raw(is_ending);
  for (Sender& sender : senders_) {
    sender.plane->flush_backlog();
    if (is_live_) expire_trial(sender, now);
    if (is_ending) sender.plane->decide_held_packets();
  }
  confirm_lone_packets(is_ending);
  const bool answered = fill_short_gaps() || answer_calls(is_ending, now);
  if (answered) called_.reset();
  const std::int64_t furthest = end_byte();
  for (Sender& sender : senders_) {
    if (is_live_) expire(sender, furthest, now);
  }
  if (!answered && !called_) unblock();
  return answered;
}

bool Aligner::finish(bool evenly) {
  bool is_done = raw_ == nullptr || raw_->flush_backlog();
  for (const Sender& sender : senders_) is_done &= sender.plane->finish();
  const std::int64_t end = end_byte();
  for (const Sender& sender : senders_) {
    Sequencer& plane = *sender.plane;
    if (plane.needs_position() || (!evenly && plane.is_running() && !sender.is_silent)) continue;
    // The packets for its holes may be in its backlog, so it gives up only what keeps the room from moving.
    plane.give_up(plane.has_backlog() ? std::min(end, window_.byte_of(window_.first_frame + window_.tile)) : end,
                  usual_size_);
    is_done &= plane.filled() >= end;
  }
  return is_done;
}

std::int64_t Aligner::unplaced_bytes() const {
  std::int64_t bytes = raw_ != nullptr ? raw_->unplaced_bytes() : 0;
  for (const Sender& sender : senders_) bytes += sender.plane->unplaced_bytes();
  return bytes;
}

}  // namespace millrace
