#include "lib/packets/aligner.hpp"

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

Aligner::Aligner(const Team& team, const Room& room, const Policy& policy, Timeline& timeline, Start& start)
    : team_(team),
      room_(room),
      policy_(policy),
      timeline_(timeline),
      host_(start),
      is_live_(team.feed(0).is_live()),
      latency_(start.latency_s()) {
  for (std::size_t feed = 0; feed < team.size(); ++feed) {
    const std::vector<Inlet*> inlets = team.feed(feed).inlets();
    for (const Inlet* inlet : inlets) {
      for (const auto& plane : inlet->planes()) {
        if (auto* raw = dynamic_cast<RawPlane*>(plane.get())) raw_ = raw;
        if (auto* sequencer = dynamic_cast<Sequencer*>(plane.get()))
          watches_.push_back({sequencer, feed, inlets.size() * inlet->planes().size() > 1});
      }
    }
  }
  if (!watches_.empty())
    resyncs_ = start.counter("resyncs", "a sender started again, or had a gap that is too long to fill");
}

std::int64_t Aligner::end_byte() const {
  std::int64_t end = 0;
  for (const Watch& watch : watches_) end = std::max(end, watch.plane->end_byte());
  return end;
}

std::int64_t Aligner::next_frame_byte() const {
  return (end_byte() + room_.period() - 1) / room_.period() * room_.period();
}

void Aligner::note_break(std::int64_t byte) {
  if (!first_break_) first_break_ = room_.frames_in(byte);
}

/// A packet that no other has followed may be a stray.
void Aligner::vouch_for_lone_packets(bool is_ending) {
  for (const Watch& watch : watches_) {
    Opening& opening = watch.plane->opening();
    if (opening.packets().empty() || opening.is_vouched()) continue;
    const Packet origin = opening.origin();
    const Protocol& protocol = watch.plane->protocol();
    bool is_alone = true;
    bool fits = false;
    for (const Watch& other : watches_) {
      const Sequencer& plane = *other.plane;
      if (!plane.is_running() && !plane.is_calling()) continue;
      is_alone = false;
      const Packet known = plane.is_running() ? plane.latest() : plane.opening().origin();
      fits = plane.bytes_between(known, origin, opening.leap() * known.payload_bytes).has_value();
      if (fits) break;
    }
    const bool is_overdue =
        is_live_ && protocol.sent_before(origin) == 0 && now_ns() - origin.arrival.time_ns >= lone_patience_ns;
    if (fits || (is_alone && (is_ending || is_overdue))) opening.vouch();
  }
}

/// A gap that only time has shown is filled as one in the count is, whatever the other senders do.
bool Aligner::fill_short_gaps() {
  bool any = false;
  for (const Watch& watch : watches_) {
    Sequencer& plane = *watch.plane;
    if (!plane.is_calling() || !plane.has_jumped_in_time()) continue;
    const std::optional<std::int64_t> byte = plane.own_byte();
    if (!byte || *byte - plane.end_byte() > plane.max_gap_bytes()) continue;
    if (*byte > plane.end_byte()) note_break(plane.end_byte());
    if (policy_.skips) {
      resume_together({&plane});
    } else {
      plane.align(*byte);
    }
    any = true;
  }
  return any;
}

/// Each knows the length of its gap. The frames that all have missed are left out.
void Aligner::resume_together(const std::vector<Sequencer*>& callers) {
  const auto own_byte = [](const Sequencer* caller) { return caller->own_byte().value_or(0); };
  const Sequencer& first = *std::ranges::min(callers, {}, own_byte);
  const std::int64_t byte = next_frame_byte();
  const std::int64_t bytes = std::max<std::int64_t>(0, own_byte(&first) - byte) / room_.period() * room_.period();
  if (bytes > 0) {
    timeline_.skip(room_.frames_in(byte), room_.frames_in(bytes), policy_.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST);
    const Packet origin = first.opening().origin();
    if (!timeline_.has_rate())
      timeline_.date(room_.frames_in(byte), first.protocol().time_ns(origin), origin.arrival.time_ns);
    for (const Watch& watch : watches_) watch.plane->leave_out(bytes, usual_size_);
  }
  // After an overload they may be far apart. The later ones then wait for these to get there.
  for (Sequencer* caller : callers) {
    if (own_byte(caller) - byte <= policy_.max_gap_bytes + room_.period()) caller->align(own_byte(caller));
  }
}

void Aligner::start_together(std::vector<Sequencer*> callers) {
  const auto apart = [&, &clock = *callers[0]](const Packet& from, const Packet& to) {
    return clock.bytes_between(from, to, reach());
  };
  // One that begins only after a long gap in another's packets waits for that one to get there.
  const auto leads_to = [&](const Sequencer& caller, const Packet& own, const Packet& origin) {
    const auto meets = [&](const Held& held) { return caller.opening().are_near(held.packet, origin); };
    return !apart(own, origin) && std::ranges::any_of(caller.opening().packets(), meets);
  };
  std::vector<Packet> origins;
  for (Sequencer* caller : callers) origins.push_back(caller->opening().origin());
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
  timeline_.start_at(room_.frames_in(byte), callers[0]->protocol().time_ns(first), first.arrival.time_ns);
  for (std::size_t i = 0; i < callers.size(); ++i) {
    const std::optional<std::int64_t> bytes = apart(first, origins[i]);
    if (!bytes && !std::exchange(has_warned_, true))
      host_.warn(text("sender ", callers[i]->index(),
                      " has another count or length than the others, so it is NOT aligned with them"));
    callers[i]->align(byte + bytes.value_or(0));
  }
}

std::optional<std::int64_t> Aligner::place_beside(const Sequencer& caller, const Sequencer& leader) const {
  std::optional<std::int64_t> own = caller.own_byte();
  if (own && std::abs(*own - leader.end_byte()) > reach()) own.reset();
  if (own && caller.has_jumped_in_time()) return own;
  // One that has started again by itself may well have a count that is near the others' by chance, but not a date.
  const Packet origin = caller.opening().origin();
  const bool is_new = caller.has_run() && !caller.has_jumped() && caller.protocol().time_ns(origin) == 0;
  const std::optional<std::int64_t> byte = leader.byte_for(origin, is_new ? 0 : reach());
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
                      room_.frames_in(*byte), " it is NOT aligned with them"));
  }
  caller.align(*byte);
}

/// Whether they are back from an outage and it is not. Had it gone on meanwhile, it would be well past where they
/// stopped.
bool Aligner::has_outlasted(const std::vector<Sequencer*>& callers, const Sequencer& leader) const {
  const auto is_ahead = [&](const Sequencer* caller) {
    return leader.reached() < caller->reached() + std::ssize(caller->opening().packets()) * usual_size_ / 2;
  };
  const auto is_beyond = [&](const Sequencer* caller) { return caller->has_run() && !place_beside(*caller, leader); };
  return std::ranges::all_of(callers, is_beyond) && std::ranges::any_of(callers, is_ahead);
}

bool Aligner::answer_calls(bool is_ending, Clock::time_point now) {
  std::vector<Sequencer*> callers;
  const Sequencer* leader = nullptr;
  bool holds_others_up = false;
  bool has_backlog = false;
  bool has_others = false;
  for (const Watch& watch : watches_) {
    Sequencer& plane = *watch.plane;
    if (plane.is_calling()) callers.push_back(&plane);
    if (plane.is_running() && !watch.is_silent && (leader == nullptr || plane.reached() > leader->reached()))
      leader = &plane;
    has_others |= !plane.is_calling() && !watch.is_silent;
    has_backlog |= plane.is_running() && !is(watch, Feed::State::drained);
    holds_others_up |= watch.shares_feed && is(watch, Feed::State::blocked);
  }
  if (callers.empty()) return false;
  // Its socket overflows while it waits, which makes the next jump. So one that is out of line anyway does not wait.
  const auto is_astray = [&](Sequencer* caller) {
    return caller->has_run() && !(has_warned_ && caller->has_jumped()) && !place_beside(*caller, *leader);
  };
  // What the others have read already may hold the same jump. They need room to get there.
  const auto is_behind = [](const Watch& watch) { return watch.plane->is_running() && watch.plane->has_backlog(); };
  const auto is_beyond = [&](const Sequencer* caller) { return !place_beside(*caller, *leader); };
  if (leader != nullptr && std::ranges::any_of(watches_, is_behind) && std::ranges::any_of(callers, is_beyond)) {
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
  const auto has_enough = [](const Sequencer* caller) { return caller->opening().has_enough(); };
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
  std::erase_if(sure, [](const Sequencer* caller) { return !caller->own_byte(); });
  sure.empty() ? start_together(callers) : resume_together(sure);
  return true;
}

void Aligner::expire_trial(Watch& watch, Clock::time_point now) {
  Sequencer& plane = *watch.plane;
  if (plane.doubted() == 0) return watch.doubted_since.reset();
  const auto waited = now - *(watch.doubted_since = watch.doubted_since.value_or(now));
  const bool is_overdue = waited >= latency_ / 4 && (plane.doubted() >= 4 || waited >= trial_patience);
  if (!is(watch, Feed::State::drained) || !is_overdue) return;
  plane.end_trial();
  watch.doubted_since.reset();
}

/// Nothing is given up for being overdue while it may still be waiting in the socket.
void Aligner::expire(Watch& watch, std::int64_t furthest, Clock::time_point now) {
  Sequencer& plane = *watch.plane;
  const bool is_drained = is(watch, Feed::State::drained) && plane.doubted() == 0;
  if (plane.filled() >= watch.holes_end) {
    watch.holes_end = plane.end_byte();
    watch.holes_since = now;
  } else if (is_drained && now - watch.holes_since >= latency_ / 4) {
    plane.give_up(std::min(std::exchange(watch.holes_end, 0), plane.end_byte()), usual_size_);
  }

  const bool has_news = std::exchange(watch.progress, plane.progress()) != plane.progress();
  if (has_news || plane.filled() >= furthest) watch.heard = now;
  watch.is_silent =
      !has_news &&
      (watch.is_silent || (is_drained && now - watch.heard >= std::max<std::chrono::duration<double>>(latency_, 20ms)));
  // The others must go on while one waits for them, or they too would overflow.
  if (plane.is_calling() ? plane.has_run() : watch.is_silent) plane.give_up(furthest, usual_size_);
}

/// A full room that cannot move, since the packets that it waits for would come through the same feed.
void Aligner::unblock() {
  const std::int64_t needed = room_.byte_of(room_.first_frame + room_.tile);
  for (const Watch& watch : watches_) {
    if (!is(watch, Feed::State::blocked) || watch.plane->filled() >= needed) continue;
    watch.plane->end_trial();
    if (watch.plane->filled() < needed && !watch.plane->is_calling())
      watch.plane->give_up(needed + (watch.shares_feed ? (room_.end - room_.begin) / 2 : 0), usual_size_);
  }
}

void Aligner::settle_raw(bool is_ending) {
  if (is_ending) raw_->begin();
  if (is_live_) raw_->expire(now_ns(), std::llround(latency_ / 4 / 1ns));
  raw_->catch_up();
  if (const std::optional<std::int64_t> arrival_ns = raw_->first_arrival_ns();
      arrival_ns && !std::exchange(has_begun_, true))
    timeline_.start_at(0, 0, *arrival_ns);
}

bool Aligner::settle(bool is_ending) {
  const Clock::time_point now = Clock::now();
  if (raw_ != nullptr) settle_raw(is_ending);
  for (Watch& watch : watches_) {
    watch.plane->catch_up();
    if (is_live_) expire_trial(watch, now);
    if (is_ending) watch.plane->conclude();
  }
  vouch_for_lone_packets(is_ending);
  const bool answered = fill_short_gaps() || answer_calls(is_ending, now);
  if (answered) called_.reset();
  const std::int64_t furthest = end_byte();
  for (Watch& watch : watches_) {
    if (is_live_) expire(watch, furthest, now);
  }
  if (!answered && !called_) unblock();
  return answered;
}

bool Aligner::finish(bool evenly) {
  bool is_done = raw_ == nullptr || raw_->catch_up();
  for (const Watch& watch : watches_) is_done &= watch.plane->finish();
  const std::int64_t end = end_byte();
  for (const Watch& watch : watches_) {
    Sequencer& plane = *watch.plane;
    if (plane.is_calling() || (!evenly && plane.is_running() && !watch.is_silent)) continue;
    // The packets for its holes may be in its backlog, so it gives up only what keeps the room from moving.
    plane.give_up(plane.has_backlog() ? std::min(end, room_.byte_of(room_.first_frame + room_.tile)) : end,
                  usual_size_);
    is_done &= plane.filled() >= end;
  }
  return is_done;
}

std::int64_t Aligner::unplaced_bytes() const {
  std::int64_t bytes = raw_ != nullptr ? raw_->unplaced_bytes() : 0;
  for (const Watch& watch : watches_) bytes += watch.plane->unplaced_bytes();
  return bytes;
}

}  // namespace millrace
