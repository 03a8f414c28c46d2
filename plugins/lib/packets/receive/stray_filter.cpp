#include "lib/packets/receive/stray_filter.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

namespace millrace {
namespace {

constexpr std::int64_t min_near_packets = 64;
/// Only this many of the first packets are looked at again when a later one has the same count.
constexpr std::int64_t max_replaced = 8;

}  // namespace

StrayFilter::StrayFilter(Protocol& protocol, const ReceivePolicy& policy, PacketCounts& counts)
    : protocol_(protocol),
      policy_(policy),
      counts_(counts),
      reorder_(std::min(policy.reorder, protocol.max_reorder())),
      near_packets_(std::max(reorder_ + 1, min_near_packets)) {}

bool StrayFilter::are_near(const Packet& a, const Packet& b) const {
  if (length_of(a) != length_of(b)) return false;
  const std::int64_t apart = protocol_.distance(a, b, 0);
  return apart != 0 && std::abs(apart) <= near_packets_;
}

bool StrayFilter::follows(const Packet& from, const Packet& to) const {
  return kind_of(from) == kind_of(to) && protocol_.distance(from, to, 0) == 1;
}

/// Of two packets with one count and different samples, the earlier is a stray unless the stream went on from it.
void StrayFilter::drop_replaced(const HeldPacket& held) {
  // A narrow count soon comes round again.
  if (protocol_.count_range() != 0 && 4 * std::ssize(held_) > protocol_.count_range()) return;
  for (std::int64_t i = 0; i < std::min(std::ssize(held_), max_replaced); ++i) {
    const Packet& old = held_[i].packet;
    if (i + 1 < std::ssize(held_) && follows(old, held_[i + 1].packet)) return;
    if (kind_of(old) != kind_of(held.packet) || protocol_.distance(old, held.packet, 0) != 0 ||
        held_[i].payload == held.payload)
      continue;
    counts_.reject("another packet has the same counter");
    held_.erase(held_.begin() + i);
    confirmed_ = std::min(confirmed_, std::ssize(held_));
    return;
  }
}

/// A wild time stamp must not make its packet the origin.
void StrayFilter::mend_last_stamp(const Packet& next) {
  if (held_.size() < 2) return;
  const Packet& before = held_.end()[-2].packet;
  Packet& last = held_.back().packet;
  if (kind_of(before) != kind_of(last) || kind_of(last) != kind_of(next)) return;
  if (protocol_.packets_between(held_.front().packet, last) < 0 && protocol_.is_between_turns(before, last))
    protocol_.mend_stamp(before, last, next);
}

void StrayFilter::add(HeldPacket held) {
  const Packet& packet = held.packet;
  choice_.reset();
  // Once the stream has begun, packets have no sender. Those that still had one must not seem to be from another.
  if (!packet.arrival.has_sender() && !held_.empty() && held_.back().packet.arrival.has_sender()) {
    for (HeldPacket& earlier : held_) earlier.packet.arrival = {earlier.packet.arrival.time_ns};
  }
  mend_last_stamp(packet);
  for (const HeldPacket& other : held_ | std::views::reverse | std::views::take(12)) {
    if (kind_of(other.packet) != kind_of(packet)) continue;
    protocol_.learn(other.packet, packet, 0);
    protocol_.learn(packet, other.packet, 0);
  }
  drop_replaced(held);
  for (std::int64_t back = 1; confirmed_ == 0 && back <= std::ssize(held_); ++back) {
    const Packet& other = held_.end()[-back].packet;
    // Some senders open a new socket for each packet.
    const bool is_same_sender = kind_of(other) == kind_of(packet) && other.arrival.port == packet.arrival.port;
    if (is_same_sender ? are_near(other, packet) : follows(other, packet)) confirmed_ = back;
  }
  held_.push_back(std::move(held));
  if (is_confirmed()) return void(++confirmed_);
  if (std::ssize(held_) < max_held_packets) return;
  counts_.reject(count_out_of_range);
  held_.pop_front();
}

/// Counts the packets at the front that are strays by their source port: each is the only one from its port, and no
/// packet follows it in count.
std::size_t StrayFilter::foreign_packets() const {
  std::map<Arrival::Sender, std::int64_t> sent;
  for (const HeldPacket& held : held_) ++sent[held.packet.arrival.sender()];
  if (sent.size() == held_.size()) return 0;
  const auto belongs = [&](const HeldPacket& held) {
    return sent[held.packet.arrival.sender()] > 1 ||
           std::ranges::any_of(held_, [&](const HeldPacket& other) { return follows(held.packet, other.packet); });
  };
  return std::ranges::find_if(held_, belongs) - held_.begin();
}

StrayFilter::Choice StrayFilter::choose() const {
  std::map<decltype(kind_of({})), std::int64_t> kinds;
  std::int64_t most = 0;
  for (const HeldPacket& held : held_) most = std::max(most, ++kinds[kind_of(held.packet)]);
  const auto candidates = std::views::iota(foreign_packets(), held_.size());
  const auto are_alike = [&](const Packet& a, const Packet& b) { return kind_of(a) == kind_of(b) && are_near(a, b); };
  // The best is the first packet of a common kind that has two others near it.
  const auto rank = [&](std::size_t index) {
    const Packet& packet = held_[index].packet;
    std::int64_t others = 0;
    for (auto other = candidates.begin(); other != candidates.end() && others < 2; ++other)
      others += are_alike(packet, held_[*other].packet) ? 1 : 0;
    // If none has any: one that the stream's last could follow, or else the largest, or else the latest.
    const Packet& last = held_.back().packet;
    const std::int64_t ahead = others == 0 && last.stream == packet.stream ? protocol_.distance(packet, last, 0) : 0;
    const bool is_followed = ahead > 0 && ahead <= short_jump_packets && length_of(last) == length_of(packet);
    return std::tuple(policy_.payload_bytes != 0 && length_of(packet) == policy_.payload_bytes, others > 0,
                      4 * kinds[kind_of(packet)] >= most, others, is_followed, others == 0 ? length_of(packet) : 0,
                      others == 0 ? index : 0);
  };
  // Ranking them all takes quadratic time, so the search ends at the first that none can beat.
  const decltype(rank(0)) highest(policy_.payload_bytes != 0, true, true, 2, false, 0, 0);
  const auto unbeaten = is_first_sure_ ? candidates.begin() : std::ranges::find(candidates, highest, rank);
  const std::size_t first = unbeaten != candidates.end() ? *unbeaten : std::ranges::max(candidates, {}, rank);

  Packet origin = held_[first].packet;
  std::int64_t lowest = 0;
  // In short steps, since a count may wrap among them.
  Packet previous = origin;
  std::int64_t place = 0;
  for (const HeldPacket& held : held_ | std::views::drop(first) | std::views::take(reorder_ + restart_packets)) {
    if (!are_alike(previous, held.packet)) continue;
    const Packet from = std::exchange(previous, held.packet);
    place +=
        protocol_.counts_bytes() ? protocol_.bytes_apart(from, held.packet) : protocol_.distance(from, held.packet, 0);
    // Steps across jumps in time do not add up, and exact time stamps do not wrap.
    if (std::isfinite(protocol_.packets_by_time(held_[first].packet, held.packet)))
      place = protocol_.distance(held_[first].packet, held.packet, 0);
    const std::int64_t packets =
        protocol_.counts_bytes() ? protocol_.distance(held_[first].packet, held.packet, 0) : place;
    if (place < lowest && packets >= -reorder_) std::tie(origin, lowest) = std::pair(held.packet, place);
  }
  if (starts_with_heap_) origin.heap.offset = 0;
  return {origin, first};
}

std::deque<HeldPacket> StrayFilter::take() {
  const auto [origin, first] = choice();
  choice_.reset();
  std::deque<HeldPacket> kept;
  for (std::size_t i = 0; i < held_.size(); ++i) {
    const Packet& packet = held_[i].packet;
    if (packet.stream != origin.stream) {
      counts_.reject(other_stream);
    } else if (i >= first) {
      kept.push_back(std::move(held_[i]));
    } else if (length_of(packet) != length_of(origin)) {
      counts_.reject(other_length);
    } else {
      counts_.reject(packet.arrival.sender() != origin.arrival.sender() ? other_sender : count_out_of_range);
    }
  }
  held_.clear();
  confirmed_ = 0;
  is_first_sure_ = starts_with_heap_ = false;
  return kept;
}

void StrayFilter::reject_all() {
  choice_.reset();
  for (; !held_.empty(); held_.pop_front()) counts_.reject(count_out_of_range);
  confirmed_ = 0;
  is_first_sure_ = false;
}

}  // namespace millrace
