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

void Demultiplexer::learn_pattern(std::size_t stream, const Heap& heap, const SpeadHeader& header) {
  HeapPattern& pattern = streams_[stream].pattern;
  pattern.learn(heap, header);
  is_within_heap_ = pattern.next_offset() > 0;
}

bool Demultiplexer::offer_to_heaps(std::string_view datagram, const Arrival& arrival) {
  if (!flush_heaps()) return false;
  const SpeadHeader header(datagram, heaps_->format());
  auto& [packet, heap, is_held] = heaps_->read(header, datagram, arrival);
  const bool is_placed = heap != nullptr && heap->is_placed();
  if (is_held) {
    heaps_->hold(datagram);
    flush_heaps();
  } else if (!take(packet, datagram, arrival)) {
    return false;
  }
  if (const std::optional<std::size_t> stream = is_placed ? find(packet) : std::nullopt)
    learn_pattern(*stream, *heap, header);
  ++counts_.received;
  return true;
}

/// The datagram's buffer has old bytes where its samples were guessed to be, so only what lies before those is read.
bool Demultiplexer::confirm_in_heap(std::string_view datagram, const Arrival& arrival, const Guess& guess) {
  if (const Packet* const next = heaps_->follow(datagram, guess.layout, arrival)) {
    if (guess.writer != writers_[run_stream_].get() || !guess.writer->confirm(*next, guess.byte)) return false;
    streams_[run_stream_].pattern.pass(next->payload_bytes);
    ++counts_.received;
    return true;
  }
  if (spead::header_bytes(datagram) > guess.layout.header_bytes) return false;
  const SpeadHeader header(datagram, heaps_->format());
  auto& [packet, heap, is_held] = heaps_->read(header, datagram.substr(0, guess.layout.header_bytes), arrival);
  if (is_held || heap == nullptr || !heap->is_placed()) return false;
  if (guess.layout.payload_bytes > 0) {
    if (!take_in_place(packet, arrival, guess)) return false;
    learn_pattern(latest_, *heap, header);
    run_stream_ = latest_;
    if (next_stream() == latest_) heaps_->begin_run(header, datagram);
    return true;
  }
  // It is expected to have only other items of its heap.
  const std::optional<std::size_t> stream = find(packet);
  if (packet.has_samples || !stream) return false;
  learn_pattern(*stream, *heap, header);
  ++counts_.received;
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
