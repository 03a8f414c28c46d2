#include "lib/packets/receive/byte_sequencer.hpp"

#include <ranges>

namespace millrace {
namespace {

/// In `reorder`, a SPEAD heap counts as at most this many packets, since long heaps may be interleaved.
constexpr std::int64_t most_packets_per_heap = 8;

}  // namespace

std::int64_t ByteSequencer::slot_of(const Packet& packet) const {
  return last_slot_ + protocol_.bytes_apart(last_, packet);
}

std::optional<std::int64_t> ByteSequencer::bytes_between(const Packet& from, const Packet& to,
                                                         std::int64_t max_bytes) const {
  const std::int64_t bytes = protocol_.bytes_apart(from, to);
  return std::abs(bytes) <= max_bytes ? std::optional(bytes) : std::nullopt;
}

void ByteSequencer::begin_slots(const Packet& origin) {
  for (const HeldPacket& held : stray_filter_.packets() | std::views::take(max_held_packets)) {
    if (stray_filter_.are_near(origin, held.packet))
      payload_bytes_ = std::max(payload_bytes_, held.packet.payload_bytes);
  }
  slot_bytes_ = 1;
  placed_ = {};
  hole_bytes_ = first_bytes_ = 0;
  fit_reorder_to_heaps(origin);
}

void ByteSequencer::fit_reorder_to_heaps(const Packet& packet) {
  if (packet.heap.bytes == 0) return;
  const std::int64_t window = window_.end - window_.begin;
  const std::int64_t bytes = std::min(policy_.reorder * packet.heap.full_bytes / most_packets_per_heap, window / 8 * 7);
  reorder_ = std::max(policy_.reorder, bytes / payload_bytes_);
  near_packets_ = std::max(stray_filter_.near_packets(), reorder_ + 1);
}

/// A packet may begin before the first open slot, and then only the rest of it is kept.
Sequencer::Taken ByteSequencer::take_in_slot(const Packet& packet, std::int64_t slot, const char* payload) {
  const std::int64_t end = slot + packet.payload_bytes;
  if (is_far_ahead(packet, slot) || placed_.overlapping(slot, end) != nullptr || placed_.has_forgotten(slot))
    return Taken::misfit;
  // The stream begins with a whole frame.
  const bool is_leftover = slot < 0 && slot > -window_.period() && base_ == 0 && committed_ <= slots_in(reorder_);
  if (end > committed_ || is_leftover) {
    if (!place(packet, slot, payload)) return Taken::no_room;
    counts_.leftover_bytes += is_leftover ? std::min<std::int64_t>(end, 0) - slot : 0;
    return Taken::yes;
  }
  return is_overtaken(slot) ? take_overtaken(packet, slot, payload) : Taken::misfit;
}

bool ByteSequencer::place(const Packet& packet, std::int64_t slot, const char* payload) {
  const std::int64_t end = slot + packet.payload_bytes;
  if (packet.payload_bytes > payload_bytes_) {
    payload_bytes_ = packet.payload_bytes;
    fit_reorder_to_heaps(packet);
  }
  if (packet.heap.bytes > 0) {
    lowest_placed_ = std::min(lowest_placed_, slot);
    if (packet.heap.offset == 0 && packet.heap.bytes == packet.heap.full_bytes) first_bytes_ = packet.payload_bytes;
  }
  if (!open_slots(slot, packet.drops.cause) || byte_of(end) > window_.end) return false;
  const std::int64_t first = std::clamp(committed_, slot, end);
  if (payload != nullptr && first < end) store(byte_of(first), payload + (first - slot), end - first);
  const std::uint64_t fingerprint =
      payload != nullptr ? fingerprint_of(payload, packet.payload_bytes) : fingerprint_at(slot, packet.payload_bytes);
  placed_.add({slot, end, fingerprint, packet.drops.cause});
  end_ = std::max(end_, end);
  ++progress_;
  taken_bytes_ += packet.payload_bytes;
  if (slot >= last_slot_) track_latest(packet, slot);
  commit_to(committed_);
  placed_.forget(committed_, history_);
  return true;
}

bool ByteSequencer::open_slots(std::int64_t end, LossCause cause) {
  if (end < end_ || (end == end_ && committed_ == end_ && filled_ >= byte_of(end_))) return true;
  if (end > end_) hole_cause_ = cause;
  const bool is_done = commit_to(end - reorder_ * payload_bytes_);
  end_ = is_done ? end : std::max(end_, committed_);
  return is_done;
}

/// The packets that follow straight on become final too.
bool ByteSequencer::commit_slots(std::int64_t slot) {
  while (true) {
    const PlacedRanges::Range* const next = placed_.after(committed_);
    if (next != nullptr && next->first <= committed_) {
      filled_ += next->end - committed_;
      committed_ = next->end;
      hole_bytes_ = 0;
    } else if (committed_ >= slot) {
      return true;
    } else if (!commit_missing_bytes(std::min(slot, next != nullptr ? next->first : slot) - committed_,
                                     next != nullptr ? next->cause : hole_cause_)) {
      return false;
    }
  }
}

/// Makes a gap of as many of the next `bytes` as there is room for. With `on_loss: skip`, later payloads move back.
bool ByteSequencer::commit_missing_bytes(std::int64_t bytes, LossCause cause) {
  if (committed_ < first_slot_) bytes = std::min(bytes, first_slot_ - committed_);
  const std::int64_t skipped = policy_.skips ? skippable(bytes) : 0;
  if (skipped == 0) bytes = std::min(bytes, window_.end - filled_);
  if (bytes <= 0 || filled_ + bytes - skipped > window_.end) return false;
  count_missing_bytes(bytes, cause);
  if (skipped > 0) skip(bytes);
  fill_to(filled_ + bytes - skipped);
  committed_ += bytes;
  for (const auto* later = placed_.after(committed_); skipped > 0 && later != nullptr;
       later = placed_.after(later->end))
    move_back(byte_of(later->first), later->end - later->first, skipped);
  base_ -= skipped;
  return true;
}

/// A hole counts as the fewest packets that would fill it. No packet reaches from one SPEAD heap into the next.
std::int64_t ByteSequencer::packets_in_hole(std::int64_t first) const {
  const std::int64_t heap = last_.heap.full_bytes;
  if (heap == 0 || hole_bytes_ == 0) return packets_in(hole_bytes_);
  const std::int64_t leading = first_bytes_ > 0 ? first_bytes_ : payload_bytes_;
  const auto from_heap_start = [&](std::int64_t bytes) {
    return bytes == 0 ? 0 : 1 + packets_in(std::max<std::int64_t>(0, bytes - leading));
  };
  const std::int64_t to_next_heap = ((last_slot_ - last_.heap.offset - first) % heap + heap) % heap;
  const std::int64_t rest = std::max<std::int64_t>(0, hole_bytes_ - to_next_heap);
  return packets_in(hole_bytes_ - rest) + rest / heap * from_heap_start(heap) + from_heap_start(rest % heap);
}

/// A hole may be committed in several parts.
void ByteSequencer::count_missing_bytes(std::int64_t bytes, LossCause cause) {
  const bool is_before_origin = committed_ < first_slot_;
  // The part of a frame before a new start was never sent.
  const std::int64_t first = committed_ - hole_bytes_;
  const auto packets = [&] { return is_before_origin ? hole_bytes_ / payload_bytes_ : packets_in_hole(first); };
  const std::int64_t before = packets();
  hole_bytes_ += bytes;
  const std::int64_t counted = is_before_origin ? std::clamp<std::int64_t>(holes_counted_, 0, packets() - before) : 0;
  holes_counted_ -= counted;
  counts_.lose(packets() - before - counted, cause);
}

Sequencer::Misfit ByteSequencer::classify_behind(const Packet& packet, std::int64_t slot, const char* payload) const {
  if (placed_.has_forgotten(slot) || slot < -slots_in(near_packets_)) return Misfit::out_of_range;
  const PlacedRanges::Range* const placed = placed_.overlapping(slot, slot + packet.payload_bytes);
  if (placed == nullptr) return Misfit::late;
  const bool is_same = placed->first == slot && placed->fingerprint == fingerprint_of(payload, packet.payload_bytes);
  return is_same ? Misfit::duplicate : Misfit::out_of_range;
}

std::int64_t ByteSequencer::uncommitted_bytes() const {
  std::int64_t bytes = 0;
  for (const auto* range = placed_.after(committed_); range != nullptr; range = placed_.after(range->end))
    bytes += range->end - range->first;
  return bytes;
}

}  // namespace millrace
