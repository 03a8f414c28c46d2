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
/// These keep a run's counts far from overflowing.
constexpr std::uint64_t max_run_rise = 1ULL << 32U;
constexpr std::int64_t max_run_heaps = 1 << 16;

}  // namespace

HeapTracker::HeapTracker(const SpeadFormat& format, std::int64_t cell_bits, const Shape& streams, bool is_stop_final,
                         const ReceivePolicy& policy)
    : format_(format),
      stream_ids_(streams),
      streams_(std::max<std::int64_t>(std::ssize(streams), 1)),
      is_stop_final_(is_stop_final),
      policy_(policy),
      steps_(format, cell_bits, 8 * streams_) {}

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

/// A run is of the packets inside a heap's samples, or of heaps that have one packet each.
void HeapTracker::begin_run(const SpeadHeader& header, std::string_view start) {
  const Sender& sender = *latest_.second;
  const Heap& heap = *reading_.heap;
  if (sender.stops.has_any() || header.control || reading_.packet.payload_bytes != header.payload_bytes) return;
  const auto step = static_cast<std::uint64_t>(heap.step);
  const auto stride = static_cast<std::uint64_t>(sender.table.stride());
  if (!heap.is_one_packet) {
    // The heap's last packet is left out, so that the table sees it.
    const std::int64_t rest = heap.items.data.address + heap.items.data.bytes - 1 - header.offset;
    run_.begin(header, start, {{spead::payload_offset, static_cast<std::uint64_t>(header.payload_bytes)}},
               rest / header.payload_bytes - 1);
  } else if (waiting_.empty() && sender.table.can_advance() && (format_.time || stride == step) &&
             std::max(step, stride) <= max_run_rise) {
    run_.begin(header, start, {{spead::heap_count, stride}, {format_.time.value_or(0), format_.time ? step : 0}},
               max_run_heaps);
  }
}

void HeapTracker::end_run() {
  const std::int64_t packets = run_.end();
  if (packets == 0) return;
  latest_.second->last_ns = reading_.packet.arrival.time_ns;
  latest_.second->table.pass(packets, reading_.packet.arrival.time_ns);
  if (reading_.heap->is_one_packet) steps_.note_placed(packets);
}

HeapTracker::Reading& HeapTracker::reject(const char* fault) {
  reading_ = {};
  reading_.packet.fault = fault;
  return reading_;
}

HeapTracker::Reading& HeapTracker::read(const SpeadHeader& header, std::string_view start, const Arrival& arrival) {
  end_run();
  if (header.fault != nullptr) return reject(header.fault);
  Sender* const sender = find_sender(arrival);
  if (sender == nullptr) return reject("there are too many senders");
  if (sender->is_closed) return reject(after_stop);
  sender->last_ns = arrival.time_ns;
  Heap* heap = header.has_pointers && waiting_.empty() ? sender->table.advance(header) : nullptr;
  if (heap != nullptr) {
    place(*sender, *heap);
  } else {
    const HeapTable::Match match = sender->table.find(header);
    if (match.is_ambiguous) return reject("two heaps with its count are open at once");
    heap = match.heap != nullptr ? match.heap : &add_heap(*sender, header);
    if (sender->table.update(*heap, header, start.substr(header.bytes, header.payload_bytes), arrival.time_ns))
      take_news(*sender, *heap, header);
  }
  if (header.control) obey(*sender, *heap, *header.control);
  reading_.packet.arrival = arrival;
  describe(*sender, *heap, header, reading_.packet);
  reading_.heap = heap;
  reading_.is_held = heap->is_waiting() || !ready_.empty();
  return reading_;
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
    sender.stops.stop(heap.stream.is_known() ? std::optional(heap.stream.value()) : std::nullopt, heap);
    has_stops_ = true;
  } else if (control == spead::start && is_stop_final_ && sender.has_samples) {
    sender.is_closed |= sender.stops.has_stop(sender.table.only_stream().value_or(0));
  } else if (control == spead::start) {
    heap.stream.is_known() ? sender.stops.resume(heap.stream.value()) : sender.stops.resume_all();
  }
}

/// The packet has its arrival already.
void HeapTracker::describe(Sender& sender, const Heap& heap, const SpeadHeader& header, Packet& packet) {
  const DatagramLayout layout =
      HeapPattern::layout_of(heap.items.data, header.offset, header.bytes, header.payload_bytes);
  packet.fault = heap.state == Heap::State::rejected ? heap.fault : nullptr;
  packet.has_samples = heap.is_placed() && layout.payload_bytes > 0;
  packet.header_bytes = layout.header_bytes;
  packet.payload_bytes = layout.payload_bytes;
  packet.stream = heap.stream_id;
  packet.count = heap.count;
  packet.heap = heap.part;
  if (!packet.has_samples) return;
  packet.heap.offset = static_cast<std::int32_t>(std::max<std::int64_t>(0, header.offset - heap.items.data.address));
  if (sender.stops.has_any()) sender.stops.note_packet(heap.stream_id, packet.arrival.time_ns);
}

void HeapTracker::hold(std::string_view datagram) {
  if (!reading_.heap->is_waiting()) return ready_.push_back({reading_.packet, std::string(datagram)});
  held_.push_back({latest_.second, reading_.heap, reading_.packet.arrival, std::string(datagram)});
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
    Packet packet;
    packet.arrival = held.arrival;
    describe(*held.sender, *held.heap, SpeadHeader(held.datagram, format_), packet);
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
