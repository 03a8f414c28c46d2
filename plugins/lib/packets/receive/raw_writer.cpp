#include "lib/packets/receive/raw_writer.hpp"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::int64_t max_first_packets = 16;

}  // namespace

bool RawWriter::append(const Packet& packet, const char* payload) {
  if (packet.drops.count > 0 && !std::exchange(has_counted_drops_, true)) {
    // With no counter, only the socket's drops are known. Those datagrams are taken to be as long as this one.
    counts_.lose(packet.drops.count, packet.drops.cause);
    const std::int64_t lost = packet.drops.count * packet.payload_bytes;
    unfilled_bytes_ = lost - (policy_.skips || lost > policy_.max_gap_bytes ? skip(lost) : 0);
  }
  const std::int64_t place = filled_ + unfilled_bytes_;
  fill_to(place);
  unfilled_bytes_ = place - filled_;
  if (place + packet.payload_bytes > window_.end) return false;
  store(place, payload, packet.payload_bytes);
  filled_ += packet.payload_bytes;
  has_counted_drops_ = false;
  return true;
}

bool RawWriter::flush_backlog() {
  while (has_started() && !held_.empty() && append(held_.front().packet, held_.front().payload.data()))
    held_.pop_front();
  return held_.empty();
}

bool RawWriter::offer(const Packet& packet, const char* payload) {
  if (rejects(packet)) return true;
  if (has_started()) return flush_backlog() && append(packet, payload);
  held_.emplace_back(packet, payload);
  if (std::ssize(held_) == max_first_packets) begin();
  return true;
}

bool RawWriter::confirm(const Packet& packet, std::int64_t byte) {
  if (packet.drops.count > 0 || byte != filled_) return false;
  if (rejects(packet)) return true;
  filled_ += packet.payload_bytes;
  return true;
}

/// Returns why the first held packet is a stray, or null if it may be the stream's. Raw packets may have any length, so
/// an odd length alone is no reason.
const char* RawWriter::why_stray(const Packet& packet) const {
  const auto shared = [&](auto field, const Packet& with) {
    return std::ranges::count_if(held_, [&](const HeldPacket& held) { return field(held.packet) == field(with); });
  };
  const auto host = [](const Packet& each) { return each.arrival.host; };
  const auto length = [](const Packet& each) { return each.payload_bytes; };
  const Packet& last = held_.back().packet;
  // Its host has stopped sending, and another has sent more.
  if (host(packet) != host(last) && shared(host, last) > std::min<std::int64_t>(shared(host, packet), 2))
    return other_sender;

  // The stream's last packet may be short.
  auto end = held_.end();
  if (held_.size() > 2 && length(last) < length(end[-2].packet) && length(end[-2].packet) == length(end[-3].packet))
    --end;
  const Packet& usual = end[-1].packet;
  auto run = end;
  while (run != held_.begin() && length(run[-1].packet) == length(usual)) --run;
  if (length(packet) == length(usual) || end - run < 2 || end - run < std::min<std::int64_t>(run - held_.begin(), 4))
    return nullptr;
  if (packet.arrival.sender() != usual.arrival.sender()) return other_sender;
  // It would put every later frame out of line.
  const bool misfits = !is_whole(packet) && is_whole(usual);
  return misfits || length(usual) == policy_.payload_bytes ? other_length : nullptr;
}

void RawWriter::begin() {
  if (has_started() || held_.empty()) return;
  for (; const char* reason = why_stray(held_.front().packet); held_.pop_front()) counts_.reject(reason);
  first_arrival_ns_ = held_.front().packet.arrival.time_ns;
  flush_backlog();
}

void RawWriter::expire(std::int64_t now_ns, std::int64_t wait_ns) {
  if (has_started() || held_.empty()) return;
  const Packet& last = held_.back().packet;
  if (held_.size() > 1) {
    const Packet& before = held_.end()[-2].packet;
    const bool agree = before.payload_bytes == last.payload_bytes
                           ? before.arrival.host == last.arrival.host
                           : before.arrival.sender() == last.arrival.sender() && is_whole(before) && is_whole(last);
    if (agree && now_ns - before.arrival.time_ns >= wait_ns) return begin();
  }
  if (is_whole(last) && now_ns - last.arrival.time_ns >= lone_packet_wait_ns) begin();
}

std::int64_t RawWriter::unplaced_bytes() const {
  std::int64_t bytes = 0;
  for (const HeldPacket& held : held_) bytes += held.packet.payload_bytes;
  return bytes;
}

}  // namespace millrace
