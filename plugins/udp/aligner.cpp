#include "udp/aligner.hpp"

namespace millrace {
namespace {

using namespace std::chrono_literals;

/// How long the first sender waits for the others, at the start and after they start again.
constexpr auto start_patience = 1s;
/// How long one whose count has jumped waits for others that are still working through their backlog.
constexpr auto backlog_patience = 30s;

/// After an overload, counts that have all jumped may be far apart. The later ones then wait for these to get there.
std::vector<Sequencer*> earliest_of(std::vector<Sequencer*> callers, std::int64_t max_gap_bytes) {
  if (!std::ranges::all_of(callers, &Sequencer::has_jumped)) return callers;
  const Protocol& protocol = callers[0]->protocol();
  Packet first = callers[0]->origin();
  for (Sequencer* caller : callers) {
    if (const Packet origin = caller->origin(); protocol.distance(first, origin, 0) < 0) first = origin;
  }
  std::erase_if(callers, [&](Sequencer* caller) {
    return protocol.distance(first, caller->origin(), 0) >
           max_gap_bytes / std::max<std::int64_t>(first.payload_bytes, 1);
  });
  return callers;
}

}  // namespace

Aligner::Aligner(const Team& team, const Room& room, const Policy& policy, Start& start)
    : team_(team),
      room_(room),
      policy_(policy),
      host_(start),
      is_live_(team.feed(0).is_live()),
      latency_(start.latency_s()) {
  for (std::size_t feed = 0; feed < team.size(); ++feed) {
    const std::vector<Inlet*> inlets = team.feed(feed).inlets();
    for (const Inlet* inlet : inlets) {
      for (const auto& plane : inlet->planes()) {
        if (auto* sequencer = dynamic_cast<Sequencer*>(plane.get()))
          watches_.push_back({sequencer, feed, inlets.size() * inlet->planes().size() > 1});
      }
    }
  }
  if (!watches_.empty())
    resyncs_ = start.counter(
        "resyncs",
        "a sender started again or its counter jumped; the stream goes on with no gap, so later times are off");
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
  resyncs_.add(1);
  host_.mark_gap(room_.frames_in(byte), 0);
  if (!first_break_) first_break_ = room_.frames_in(byte);
}

void Aligner::start_together(const std::vector<Sequencer*>& callers) {
  std::vector<Packet> origins;
  for (Sequencer* caller : callers) origins.push_back(caller->origin());
  const Protocol& protocol = callers[0]->protocol();
  const auto apart = [&](const Packet& from, const Packet& to) -> std::optional<std::int64_t> {
    const std::int64_t packets = protocol.distance(from, to, 0);
    if (to.payload_bytes != from.payload_bytes || std::abs(packets) > policy_.max_gap_bytes / from.payload_bytes)
      return std::nullopt;
    return packets;
  };
  const Packet first =
      std::ranges::min(origins, {}, [&](const Packet& origin) { return apart(origins[0], origin).value_or(0); });
  const std::int64_t byte = next_frame_byte() + callers[0]->phase_of(first);
  usual_size_ = first.payload_bytes;
  if (std::exchange(has_begun_, true)) note_break(byte);
  const std::int64_t stamp = protocol.time_ns(first);
  host_.mark_capture(room_.frames_in(byte), stamp != 0 ? stamp : first.arrival_ns, 0, 0);
  for (std::size_t i = 0; i < callers.size(); ++i) {
    const std::optional<std::int64_t> packets = apart(first, origins[i]);
    if (!packets && !std::exchange(has_warned_, true))
      host_.warn(text("sender ", callers[i]->index(),
                      " has another count or length than the others, so it is NOT aligned with them"));
    callers[i]->align(origins[i], byte + packets.value_or(0) * first.payload_bytes);
  }
}

std::optional<std::int64_t> Aligner::place_beside(Sequencer& caller, const Sequencer& leader) const {
  // One that has started again by itself may well have a count that is near the others' by chance.
  const bool is_new = caller.has_run() && !caller.has_jumped();
  return leader.byte_for(caller.origin(), is_new ? 0 : std::max(policy_.max_gap_bytes, room_.end - room_.begin));
}

void Aligner::join(Sequencer& caller, const Sequencer& leader) {
  std::optional<std::int64_t> byte = place_beside(caller, leader);
  if (!byte) {
    byte = next_frame_byte();
    note_break(*byte);
    if (!std::exchange(has_warned_, true))
      host_.warn(text("sender ", caller.index(), " does not count as the others do, so from frame ",
                      room_.frames_in(*byte), " it is NOT aligned with them"));
  }
  caller.align(caller.origin(), *byte);
}

bool Aligner::answer_calls(bool is_ending, Clock::time_point now) {
  std::vector<Sequencer*> callers;
  const Sequencer* leader = nullptr;
  bool holds_others_up = false;
  bool has_backlog = false;
  for (const Watch& watch : watches_) {
    Sequencer& plane = *watch.plane;
    if (plane.is_calling()) callers.push_back(&plane);
    if (plane.is_running() && !watch.is_silent && (leader == nullptr || plane.end_byte() > leader->end_byte()))
      leader = &plane;
    has_backlog |= plane.is_running() && !is(watch, Feed::State::drained);
    holds_others_up |= watch.shares_feed && is(watch, Feed::State::blocked);
  }
  if (callers.empty()) return false;
  const auto waited = now - *(called_ = called_.value_or(now));
  // Its socket overflows while it waits, which makes the next jump. So one that is out of line anyway does not wait.
  const auto is_astray = [&](Sequencer* caller) {
    return caller->has_run() && !(has_warned_ && caller->has_jumped()) && !place_beside(*caller, *leader);
  };
  const auto patience =
      has_backlog && std::ranges::any_of(callers, &Sequencer::has_jumped) ? backlog_patience : start_patience;
  const bool expects_more =
      callers.size() < watches_.size() && (leader == nullptr || std::ranges::any_of(callers, is_astray));
  const bool is_ready = std::ranges::all_of(callers, &Sequencer::has_enough) || (is_live_ && waited >= latency_ / 4);
  if (!is_ending && !holds_others_up && !(expects_more ? is_live_ && waited >= patience : is_ready)) return false;
  called_.reset();
  if (leader == nullptr) start_together(has_warned_ ? callers : earliest_of(callers, policy_.max_gap_bytes));
  for (Sequencer* caller : leader != nullptr ? callers : std::vector<Sequencer*>()) join(*caller, *leader);
  return true;
}

/// Nothing is given up for being overdue while it may still be waiting in the socket.
void Aligner::expire(Watch& watch, std::int64_t furthest, Clock::time_point now) {
  Sequencer& plane = *watch.plane;
  const bool is_drained = is(watch, Feed::State::drained);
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
    if (is(watch, Feed::State::blocked) && watch.plane->filled() < needed)
      watch.plane->give_up(needed + (watch.shares_feed ? (room_.end - room_.begin) / 2 : 0), usual_size_);
  }
}

bool Aligner::settle(bool is_ending) {
  const Clock::time_point now = Clock::now();
  for (const Watch& watch : watches_) watch.plane->catch_up();
  const bool answered = answer_calls(is_ending, now);
  const std::int64_t furthest = end_byte();
  for (Watch& watch : watches_) {
    if (is_live_) expire(watch, furthest, now);
  }
  if (!answered && !called_) unblock();
  return answered;
}

bool Aligner::finish(bool evenly) {
  bool is_done = true;
  for (const Watch& watch : watches_) is_done &= watch.plane->finish();
  const std::int64_t end = end_byte();
  for (const Watch& watch : watches_) {
    Sequencer& plane = *watch.plane;
    if (plane.is_calling() || (!evenly && plane.is_running() && !watch.is_silent)) continue;
    plane.give_up(end, usual_size_);
    is_done &= plane.filled() >= end;
  }
  return is_done;
}

std::int64_t Aligner::unplaced_bytes() const {
  std::int64_t bytes = 0;
  for (const Watch& watch : watches_) bytes += watch.plane->unplaced_bytes();
  return bytes;
}

}  // namespace millrace
