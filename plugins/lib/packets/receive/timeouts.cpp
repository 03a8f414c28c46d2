#include "lib/packets/receive/timeouts.hpp"

namespace millrace {
namespace {

/// How long a time check that has fewer than four packets waits for more.
constexpr std::chrono::seconds time_check_wait{1};

}  // namespace

/// Nothing is given up for being overdue while it may still be in the socket, or in the time check.
bool Timeouts::is_idle(const SenderState& sender) const {
  return sender.sequencer->packets_in_time_check() == 0 && readers_.is_drained(sender.reader);
}

/// The others wait for a silent sender for the latency, but not until their own sockets overflow.
bool Timeouts::is_silence_over_limit(std::chrono::duration<double> silence) const {
  if (silence < min_silence) return false;
  if (silence >= latency_) return true;
  for (std::size_t reader = 0; reader < readers_.size(); ++reader) {
    if (readers_.is_about_to_overflow(reader)) return true;
  }
  return false;
}

void Timeouts::expire_time_check(SenderState& sender, Clock::time_point now) const {
  const std::int64_t packets = sender.sequencer->packets_in_time_check();
  if (packets == 0) return sender.time_check_since.reset();
  const auto waited = now - *(sender.time_check_since = sender.time_check_since.value_or(now));
  if (waited < latency_ / 4 || (packets < 4 && waited < time_check_wait) || !readers_.is_drained(sender.reader)) return;
  sender.sequencer->end_time_check();
  sender.time_check_since.reset();
}

void Timeouts::expire(std::span<SenderState> senders, std::int64_t usual_size, Clock::time_point now) {
  // Silent senders are left out, since one is filled in whole packets and may end up ahead of the others.
  std::int64_t furthest = 0;
  for (const SenderState& sender : senders) {
    if (!sender.is_silent) furthest = std::max(furthest, sender.sequencer->end_byte());
  }
  if (now - recent_time_ >= latency_ / 4) {
    overdue_end_ = std::exchange(recent_end_, furthest);
    recent_time_ = now;
  }
  // A silent sender that comes back may be a little behind the others, as ever.
  const std::int64_t silent_end = std::clamp(overdue_end_, furthest - (window_.end - window_.begin) / 4, furthest);
  for (SenderState& sender : senders) {
    Sequencer& sequencer = *sender.sequencer;
    if (sequencer.filled() >= sender.holes_end) {
      sender.holes_end = sequencer.end_byte();
      sender.holes_since = now;
      sequencer.take_lowest_placed();
    } else if (now - sender.holes_since >= latency_ / 4 && is_idle(sender)) {
      sequencer.give_up(
          std::min({std::exchange(sender.holes_end, 0), sequencer.end_byte(), sequencer.take_lowest_placed()}),
          usual_size);
    }

    const bool has_packets = std::exchange(sender.progress, sequencer.progress()) != sequencer.progress();
    if (has_packets) sender.last_packet = now;
    if (has_packets || sequencer.filled() >= furthest) sender.last_level = now;
    sender.is_silent =
        !has_packets && (sender.is_silent || (is_silence_over_limit(now - sender.last_level) && is_idle(sender)));
    if (sender.is_silent && !sequencer.needs_position()) sequencer.give_up(silent_end, usual_size);
  }
}

void Timeouts::unblock(std::span<SenderState> senders, std::int64_t usual_size) const {
  const std::int64_t needed = window_.byte_of(window_.first_frame + window_.tile);
  for (const SenderState& sender : senders) {
    Sequencer& sequencer = *sender.sequencer;
    if (readers_.state(sender.reader) != DatagramReader::State::blocked || sequencer.filled() >= needed) continue;
    sequencer.end_time_check();
    if (sequencer.filled() < needed && !sequencer.needs_position())
      sequencer.give_up(needed + (sender.shares_reader ? (window_.end - window_.begin) / 2 : 0), usual_size);
  }
}

}  // namespace millrace
