// The path of a packet through a HeapTracker, and stream control. heap_settling.cpp decides where heaps belong.
#include "lib/packets/receive/heaps/heap_tracker.hpp"

#include <ranges>

#include "lib/description/utc.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_senders = 4096;
constexpr std::int64_t max_held_heap_bytes = 128 << 20;
/// About what it takes to hold a datagram, beyond its bytes.
constexpr std::int64_t held_overhead = 256;
/// A sender's table has this many heaps, and more for each stream.
constexpr std::int64_t remembered_heaps = 256;

Packet malformed_packet(const char* fault) {
  Packet packet;
  packet.fault = fault;
  return packet;
}

}  // namespace

HeapTracker::HeapTracker(const SpeadFormat& format, std::int64_t cell_bits, std::int64_t streams, bool is_stop_final,
                         const ReceivePolicy& policy)
    : format_(format),
      streams_(streams),
      is_stop_final_(is_stop_final),
      policy_(policy),
      steps_(format, cell_bits, 8 * streams) {}

/// Heap counts are a sender's own, so senders are told apart by address and port.
HeapTracker::Sender* HeapTracker::find_sender(const Arrival& arrival) {
  if (latest_.second != nullptr && latest_.first == arrival.sender()) return latest_.second;
  if (senders_.size() >= max_senders && !senders_.contains(arrival.sender())) {
    forget_senders(arrival.time_ns);
    if (senders_.size() >= max_senders) return nullptr;
  }
  const auto found = senders_.try_emplace(arrival.sender(), remembered_heaps + 8 * streams_, arrival.host).first;
  latest_ = {arrival.sender(), &found->second};
  return latest_.second;
}

void HeapTracker::forget_senders(std::int64_t now_ns) {
  give_up_on([](const Waiting&) { return true; });
  latest_ = {};
  std::erase_if(senders_, [&](const auto& each) {
    return each.second.table.size() < 4 || each.second.last_ns < now_ns - 10 * ns_per_second;
  });
}

Heap& HeapTracker::add_heap(Sender& sender, const SpeadHeader& header) {
  if (const Heap* const oldest = sender.table.oldest_if_full(); oldest != nullptr && oldest->is_waiting())
    give_up_on([&](const Waiting& each) { return each.heap == oldest; });
  return sender.table.add(header);
}

DatagramLayout HeapTracker::layout_of(const SpeadHeader& header, const Arrival& arrival) {
  const SpeadItem* data = &header.items.data;
  if (!header.has_pointers) {
    Sender* const sender = find_sender(arrival);
    const Heap* const heap = sender != nullptr ? sender->table.find(header).heap : nullptr;
    if (heap == nullptr || !heap->is_placed()) return {};
    data = &heap->items.data;
  }
  return HeapPattern::layout_of(*data, header.offset, header.bytes, header.payload_bytes);
}

HeapTracker::Reading HeapTracker::read(const SpeadHeader& header, std::string_view datagram, const Arrival& arrival) {
  if (header.fault != nullptr) return {malformed_packet(header.fault)};
  Sender* const sender = find_sender(arrival);
  if (sender == nullptr) return {malformed_packet("there are too many senders")};
  if (sender->is_closed) return {malformed_packet(after_stop)};
  const HeapTable::Match match = sender->table.find(header);
  if (match.is_ambiguous) return {malformed_packet("two heaps with its count are open at once")};
  Heap& heap = match.heap != nullptr ? *match.heap : add_heap(*sender, header);
  sender->last_ns = arrival.time_ns;
  if (sender->table.update(heap, header, datagram.substr(header.bytes, header.payload_bytes), arrival.time_ns))
    take_news(*sender, heap, header);
  if (header.control) obey(*sender, heap, *header.control);
  Reading reading{packet_of(*sender, heap, header, arrival), &heap, heap.is_waiting() || !ready_.empty()};
  reading.packet.arrival = arrival;
  return reading;
}

void HeapTracker::take_news(Sender& sender, Heap& heap, const SpeadHeader& header) {
  has_samples_ |= heap.has_samples();
  sender.has_samples |= heap.has_samples();
  other_heaps_ += header.has_other_array ? 1 : 0;
  heap.state = Heap::State::waiting;
  const bool has_others = !waiting_.empty();
  if (!settle(sender, heap, false) && !std::exchange(heap.is_listed, true)) waiting_.push_back({&sender, &heap});
  if (has_others) settle_waiting(&sender);
  has_new_size_ = false;
}

void HeapTracker::obey(Sender& sender, const Heap& heap, std::uint64_t control) {
  // A stop from a sender that has sent nothing else is a stray, or the end of an earlier stream.
  if (control == spead::stop && (sender.table.size() > 1 || sender.has_samples)) {
    sender.stops.stop(heap.stream.is_known() ? std::optional(heap.stream.value()) : std::nullopt, heap.number,
                      heap.last_ns);
    has_stops_ = true;
  } else if (control == spead::start && is_stop_final_ && sender.has_samples) {
    sender.is_closed |= sender.stops.precede(sender.table.only_stream().value_or(0), INT64_MAX);
  } else if (control == spead::start) {
    heap.stream.is_known() ? sender.stops.resume(heap.stream.value()) : sender.stops.resume_all();
  }
}

Packet HeapTracker::packet_of(Sender& sender, const Heap& heap, const SpeadHeader& header, const Arrival& arrival) {
  if (heap.state == Heap::State::rejected) return malformed_packet(heap.fault);
  Packet packet;
  if (!heap.is_placed()) return packet;
  const DatagramLayout layout = HeapPattern::layout_of(heap.items.data, header.offset, header.bytes, header.payload_bytes);
  packet.has_samples = layout.payload_bytes > 0;
  packet.header_bytes = layout.header_bytes;
  packet.payload_bytes = layout.payload_bytes;
  packet.stream = heap.stream_id;
  packet.count = heap.count;
  packet.heap = heap.part;
  if (packet.has_samples)
    packet.heap.offset = static_cast<std::int32_t>(std::max<std::int64_t>(0, header.offset - heap.items.data.address));
  if (sender.stops.has_any()) sender.stops.note_packet(heap.stream_id, arrival.time_ns);
  return packet;
}

void HeapTracker::hold(const Reading& reading, std::string_view datagram) {
  if (!reading.heap->is_waiting()) return ready_.push_back({reading.packet, std::string(datagram)});
  held_.push_back({latest_.second, reading.heap, reading.packet.arrival, std::string(datagram)});
  held_bytes_ += std::ssize(datagram) + held_overhead;
  if (held_bytes_ > max_held_heap_bytes) expire_all();
}

/// Makes the packets ready whose heaps no longer wait.
void HeapTracker::release() {
  const auto is_settled = [](const Waiting& each) { return !(each.heap->is_listed = each.heap->is_waiting()); };
  if (std::erase_if(waiting_, is_settled) == 0) return;
  for (Held& held : held_) {
    if (held.heap->is_waiting()) continue;
    held_bytes_ -= std::ssize(held.datagram) + held_overhead;
    Packet packet = packet_of(*held.sender, *held.heap, SpeadHeader(held.datagram, format_), held.arrival);
    packet.arrival = held.arrival;
    ready_.push_back({packet, std::move(held.datagram)});
  }
  std::erase_if(held_, [](const Held& held) { return !held.heap->is_waiting(); });
}

std::int64_t HeapTracker::unread_bytes() const {
  std::int64_t bytes = held_bytes_ - std::ssize(held_) * held_overhead;
  for (const Ready& each : ready_) bytes += each.packet.payload_bytes;
  return bytes;
}

bool HeapTracker::has_stopped(const Arrival::Sender& sender, std::uint32_t stream, std::int64_t now_ns) const {
  const auto found = senders_.find(sender);
  return found != senders_.end() && found->second.stops.has_ended(stream, now_ns);
}

bool HeapTracker::has_stopped_empty(std::int64_t stream, std::int64_t now_ns) const {
  return held_.empty() && std::ranges::any_of(senders_ | std::views::values, [&](const Sender& sender) {
           const bool is_its_own = stream < 0 || streams_ == 1 || sender.table.only_stream() == stream;
           return !sender.has_samples && is_its_own && sender.stops.has_ended(std::nullopt, now_ns);
         });
}

}  // namespace millrace
