// The path of SPEAD's datagrams through a Demultiplexer.
#include "lib/packets/receive/demultiplexer.hpp"

namespace millrace {

bool Demultiplexer::flush_heaps() {
  for (auto& ready = heaps_->ready(); !ready.empty(); ready.pop_front()) {
    Packet packet = ready.front().packet;
    if (!take(packet, ready.front().datagram, ready.front().packet.arrival)) return false;
  }
  return true;
}

void Demultiplexer::learn_pattern(const HeapTracker::Reading& reading, const SpeadHeader& header) {
  if (reading.heap == nullptr || !reading.heap->is_placed()) return;
  const std::optional<std::size_t> stream = find(reading.packet);
  if (!stream) return;
  HeapPattern& pattern = streams_[*stream].pattern;
  pattern.learn(*reading.heap, header);
  is_within_heap_ = pattern.next_offset() > 0;
}

bool Demultiplexer::offer_to_heaps(std::string_view datagram, const Arrival& arrival) {
  if (!flush_heaps()) return false;
  const SpeadHeader header(datagram, heaps_->format());
  HeapTracker::Reading reading = heaps_->read(header, datagram, arrival);
  if (reading.is_held) {
    heaps_->hold(reading, datagram);
    flush_heaps();
  } else if (!take(reading.packet, datagram, arrival)) {
    return false;
  }
  learn_pattern(reading, header);
  ++counts_.received;
  return true;
}

/// The buffer has old bytes where the samples were guessed to be, so those are not read until the guess is known to hold.
bool Demultiplexer::confirm_in_heap(std::string_view datagram, const Arrival& arrival, const Guess& guess) {
  if (spead::header_bytes(datagram) > guess.layout.header_bytes) return false;
  const SpeadHeader header(datagram, heaps_->format());
  if (header.fault != nullptr || heaps_->layout_of(header, arrival) != guess.layout) return false;
  HeapTracker::Reading reading = heaps_->read(header, datagram, arrival);
  if (reading.is_held || reading.packet.fault != nullptr) return false;
  if (guess.layout.payload_bytes == 0) {
    // It has only other items of its heap.
    ++counts_.received;
  } else if (!take_in_place(reading.packet, arrival, guess)) {
    return false;
  }
  learn_pattern(reading, header);
  return true;
}

void Demultiplexer::expire_heaps(std::int64_t time_ns) {
  if (!heaps_ || heaps_->is_empty()) return;
  heaps_->expire(time_ns);
  flush_heaps();
}

bool Demultiplexer::expire_all_heaps() {
  if (!heaps_ || heaps_->is_empty()) return true;
  heaps_->expire_all();
  return heaps_->is_empty();
}

bool Demultiplexer::has_stopped(std::int64_t time_ns) {
  if (!heaps_ || !heaps_->has_stops()) return false;
  heaps_->expire_stopped(time_ns);
  if (!flush_heaps()) return false;
  for (std::size_t index = 0; index < writers_.size(); ++index) {
    const auto& sequencer = dynamic_cast<const Sequencer&>(*writers_[index]);
    const StrayFilter& filter = sequencer.stray_filter();
    if (!sequencer.has_started() && filter.packets().empty()) {
      if (!heaps_->has_stopped_empty(streams_[index].id, time_ns)) return false;
      continue;
    }
    const Packet packet = sequencer.has_started() && !filter.is_confirmed() ? sequencer.latest() : filter.origin();
    if (!heaps_->has_stopped(packet.arrival.sender(), packet.stream, time_ns)) return false;
  }
  return true;
}

}  // namespace millrace
