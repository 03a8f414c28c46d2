#include "lib/packets/protocols/vita49_timing.hpp"

#include <algorithm>

namespace millrace {

constexpr std::size_t max_paces = 16;

/// The count is right but has only four bits. The time stamps say which of its values is meant, even if they jitter
/// by several packets.
std::int64_t Vita49Timing::distance(const Packet& from, const Packet& to, std::int64_t expected) const {
  const double estimate = packets_between(from, to);
  if (std::abs(estimate - 1) < 4 && (to.count - from.count) % 16 == 1) return 1;
  // By the count alone, loss is more likely than disorder.
  if (!std::isfinite(estimate)) return unwrap(to.count - from.count, 4, expected + 4);
  const std::int64_t nearest =
      unwrap(to.count - from.count, 4, std::llround(std::clamp<double>(estimate, -max_distance, max_distance)));
  if (std::abs(nearest) <= 16 || !is_exact_) return nearest;
  // Exact stamps leave time for every packet between them. Time to spare is samples that the sender lost.
  const bool fits = std::abs(static_cast<double>(nearest)) <= std::abs(estimate) + tolerance(from, to);
  return fits ? nearest : nearest - (nearest > 0 ? 16 : -16);
}

double Vita49Timing::packets_between(const Packet& from, const Packet& to) const {
  // Nearly always the two are in one second, close together, and of the only kind.
  if (!paces_.empty() && to.second == from.second && to.clock == from.clock && !is_too_coarse_) {
    const auto& [key, pace] = paces_.front();
    const double packets = static_cast<double>(static_cast<std::int64_t>(to.fraction - from.fraction)) / pace.period();
    if (std::abs(packets) <= StampPace::near_packets && key == key_of(from)) return packets;
  }
  return packets_between_any(from, to);
}

/// Not inlined, so that the usual case needs no stack frame.
[[gnu::noinline]] double Vita49Timing::packets_between_any(const Packet& from, const Packet& to) const {
  if (is_too_coarse_) return NAN;
  const StampPace* pace = find_pace(from);
  const double time = elapsed(from, to);
  return pace != nullptr ? pace->packets_in(time) : time / kind_of(from).stated_period();
}

double Vita49Timing::stamp_grain(const Packet& from, const Packet& to) const {
  const StampPace* pace = find_pace(from);
  return pace != nullptr ? pace->grain(elapsed(from, to)) : 0;
}

/// How many packets the time between exact stamps may be off.
double Vita49Timing::tolerance(const Packet& from, const Packet& to) const {
  return 0.5 / frames_in(from) + stamp_grain(from, to);
}

bool Vita49Timing::skips_turns(const Packet& from, const Packet& to) const {
  return (to.count - from.count) % 16 == 1 && std::isfinite(packets_between(from, to)) && distance(from, to, 0) != 1;
}

bool Vita49Timing::is_between_turns(const Packet& from, const Packet& to) const {
  return skips_turns(from, to) &&
         std::abs(std::remainder(packets_between(from, to) - 1, 16)) > (is_exact_ ? tolerance(from, to) : 0.5);
}

void Vita49Timing::mend_stamp(const Packet& before, Packet& packet, const Packet& after) const {
  if (!skips_turns(before, packet) || !(elapsed(before, after) > 0) || distance(before, after, 0) != 2) return;
  packet.second = before.second;
  packet.fraction = before.fraction + std::llround(elapsed(before, after) / 2);
}

void Vita49Timing::learn(const Packet& from, const Packet& to, std::int64_t apart) {
  if (fraction_kind(from) == no_fraction || key_of(from) != key_of(to)) return;
  StampPace& pace = pace_of(from);
  if (apart == 0) learn_second(from, to, pace);
  const double time = elapsed(from, to);
  const std::uint64_t steps = apart == 0 ? (to.count - from.count) % 16 : 0;
  repeats_ += time == 0 && steps == 1 ? 1 : 0;
  is_too_coarse_ |= time == 0 && steps == 8 && repeats_ >= 8;
  if (!std::isfinite(time)) return;
  const bool is_counting = fraction_kind(from) == samples_in_second;
  // A step across a second is only as good as the rate.
  if (steps == 1 && (!is_counting || to.second == from.second)) pace.add_step(to.fraction, time);
  if (apart > 0) pace.add_span(time, apart);
  if (apart > 0 && is_counting) sample_clock_.learn_reach(from, to, apart);
  if (apart > 0 || (is_counting && pace.is_settled())) note_findings(pace, from);
  if (pace.is_known()) is_exact_ = pace.is_exact();
}

void Vita49Timing::learn_from_jump(const Packet& from, const Packet& to) {
  if (fraction_kind(from) == no_fraction || key_of(from) != key_of(to)) return;
  StampPace& pace = pace_of(from);
  learn_second(from, to, pace);
  if ((to.count - from.count) % 16 == 1) pace.add_odd_step(elapsed(from, to));
  if (pace.is_settled()) note_findings(pace, from);
  if (pace.is_known()) is_exact_ = pace.is_exact();
}

void Vita49Timing::learn_second(const Packet& from, const Packet& to, const StampPace& pace) {
  if (fraction_kind(from) != samples_in_second || to.second != from.second + 1) return;
  note_if(sample_clock_.learn(from, to, pace.noise()));
}

void Vita49Timing::note_if(const std::optional<StampFinding>& finding) {
  if (finding) note(*finding);
}

void Vita49Timing::note_findings(const StampPace& pace, const Packet& packet) {
  if (fraction_kind(packet) == samples_in_second) {
    if (!has_noted(StampFinding::Kind::wrong_rate)) note_if(sample_clock_.rate_finding(pace.noise()));
    if (!has_noted(StampFinding::Kind::doubtful_gap)) note_if(sample_clock_.gap_finding(pace.noise()));
  }
  if (pace.has_strayed() && !has_noted(StampFinding::Kind::inexact)) {
    std::string message =
        "the sender's time stamps are rounded or jitter, so a gap is only as exact as they are, and a shorter loss "
        "is not seen";
    const StampKind kind = kind_of(packet);
    if (pace.is_exact() && kind.is_picoseconds && kind.rate > 0 && pace.period() != kind.stated_period())
      message +=
          text("; or else they are exact, and the rate is ", std::llround(kind.frames * 1e12 / pace.period()), " Hz");
    note({StampFinding::Kind::inexact, message});
  }
  if (pace.other_rate() > 0 && !is_too_coarse_ && !has_noted(StampFinding::Kind::wrong_rate)) {
    note({StampFinding::Kind::wrong_rate,
          text("its time stamps show a sample rate of ", std::llround(pace.other_rate()), " Hz, not ",
               std::llround(rate_of(packet)), "; gaps are measured by the stamps, but times and frequencies are not")});
  }
}

/// The time between two stamps, in the units of their fraction field; NaN if it cannot be told.
double Vita49Timing::elapsed(const Packet& from, const Packet& to) const {
  const int kind = fraction_kind(from);
  if (from.clock != to.clock || kind == no_fraction) return NAN;
  const auto fraction = static_cast<double>(static_cast<std::int64_t>(to.fraction - from.fraction));
  if (kind == free_running || to.second == from.second) return fraction;
  if (kind == picoseconds) return static_cast<double>(to.second - from.second) * 1e12 + fraction;
  return to.second > from.second ? sample_clock_.elapsed(from, to) : -sample_clock_.elapsed(to, from);
}

StampKind Vita49Timing::kind_of(const Packet& packet) const {
  // Until the size of a frame is known, the stamps are taken for times at an unknown rate.
  if (samples_.cell_bits == 0) return {static_cast<double>(packet.payload_bytes), 0, true};
  return {frames_in(packet), rate_of(packet), fraction_kind(packet) == picoseconds};
}

/// Where the packet's pace is in `paces_`; their number if it has none yet.
std::size_t Vita49Timing::pace_index(const Packet& packet) const {
  return std::ranges::find(paces_, key_of(packet), &KeyedPace::first) - paces_.begin();
}

const StampPace* Vita49Timing::find_pace(const Packet& packet) const {
  const std::size_t index = pace_index(packet);
  return index < paces_.size() ? &paces_[index].second : nullptr;
}

StampPace& Vita49Timing::pace_of(const Packet& packet) {
  if (const std::size_t index = pace_index(packet); index < paces_.size()) return paces_[index].second;
  if (paces_.size() == max_paces) paces_.pop_back();
  return paces_.emplace(paces_.begin(), key_of(packet), kind_of(packet))->second;
}

}  // namespace millrace
