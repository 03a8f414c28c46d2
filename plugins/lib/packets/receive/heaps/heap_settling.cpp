// Decides where a HeapTracker's heaps belong, and how long they wait for that.
#include "lib/packets/receive/heaps/heap_tracker.hpp"

namespace millrace {
namespace {

/// If this many heaps have other arrays and none has had the data item, its ID is likely wrong.
constexpr std::int64_t max_other_heaps = 4;
constexpr std::int64_t longest_reordering_ns = 100'000'000;
constexpr const char* lost_pointers =
    "the packet with its heap's item pointers never came, and the heaps around it do not show where it belongs";

/// True, since the heap is then settled.
bool reject_heap(Heap& heap, const char* fault) {
  heap.state = Heap::State::rejected;
  heap.fault = fault;
  return true;
}

}  // namespace

/// False if the heap goes on waiting, which it does not if it `is_overdue`.
bool HeapTracker::settle(Sender& sender, Heap& heap, bool is_overdue) {
  if (!heap.has_layout) sender.table.recall_layout(heap);
  if (!heap.has_layout) return is_overdue && reject_heap(heap, lost_pointers);
  if (!heap.has_samples()) {
    if (!has_samples_ && other_heaps_ >= max_other_heaps)
      return reject_heap(heap, "no heap has had the item that is given as data; check items");
    heap.state = Heap::State::passed;
    return true;
  }
  if (heap.has_pointers && format_.time && heap.items.time.bytes == 0)
    return reject_heap(heap, "its heap has no item with the ID that is given as time; check items");

  std::optional<std::uint64_t> stream;
  if (!format_.stream || heap.stream.is_known()) {
    stream = heap.stream.value();
  } else if (heap.has_pointers && heap.items.stream.bytes == 0) {
    stream = sender.table.only_stream();
    if (!stream)
      return is_overdue && reject_heap(heap, "its heap has no item with the ID that is given as stream; check items");
  }
  if (stream > UINT32_MAX) return reject_heap(heap, "its stream item is over 32 bits");
  if (stream && (!format_.time || heap.time.is_known()))
    return settle_known(sender, heap, static_cast<std::uint32_t>(*stream), is_overdue);
  if (!sender.table.infer_place(heap, is_overdue)) return is_overdue && reject_heap(heap, lost_pointers);
  place(sender, heap);
  return true;
}

/// Whether packets have been held for so long that those which they overtook have come too.
bool HeapTracker::has_waited_for_order(std::int64_t now_ns) const {
  return !held_.empty() && (std::ssize(held_) > policy_.reorder * streams_ ||
                            now_ns - held_.front().arrival.time_ns >= longest_reordering_ns);
}

/// For a heap whose stream is known, and its time if it has one.
bool HeapTracker::settle_known(Sender& sender, Heap& heap, std::uint32_t stream, bool is_overdue) {
  const std::int64_t bytes = heap.items.data.bytes;
  const int bits = format_.time ? 8 * static_cast<int>(heap.items.time.bytes) : 64;
  const std::uint64_t value = format_.time ? heap.time.value() : heap.number;
  const HeapSteps::Sighting sighting{bytes, sender.host, stream, value, bits};
  std::int64_t step = steps_.step_of(bytes);
  std::int64_t full_bytes = bytes;
  if (step == 0 && !std::exchange(heap.is_sighted, true) && steps_.add(sighting, has_waited_for_order(heap.last_ns))) {
    has_new_size_ = true;
    step = steps_.step_of(bytes);
  }
  if (step == 0) {
    if (!is_overdue) return false;
    // A stream's last heap may be short.
    const Heap* const before = sender.table.before_last(heap, stream);
    if (before == nullptr || before->part.full_bytes < bytes)
      return reject_heap(heap, "its heap's samples are not as long as the others'");
    step = before->step;
    full_bytes = before->part.full_bytes;
  } else if (heap.is_sighted && steps_.is_stray(sighting)) {
    return reject_heap(heap, count_out_of_range);
  }
  heap.key = value;
  if (!format_.time) {
    const bool has_waited = is_overdue || sender.table.turn() - heap.first_turn > policy_.reorder;
    const std::optional<std::int64_t> key = sender.table.key_by_count(heap, step, has_waited);
    if (!key) return false;
    heap.key = *key;
  }
  heap.stream_id = stream;
  heap.step = step;
  heap.part = {0, static_cast<std::int32_t>(bytes), static_cast<std::int32_t>(full_bytes), bits,
               format_.time ? step : 1};
  place(sender, heap);
  return true;
}

/// Streams with no time take turns within a step, so that their counts differ. Such a round begins at a multiple of the
/// step, unless the list has all the streams in rising order: then it begins with the first, at whatever count.
std::int64_t HeapTracker::round_of(const Heap& heap) {
  const auto key = static_cast<std::int64_t>(heap.key);
  if (!round_start_ && heap.step == streams_ && std::ranges::is_sorted(stream_ids_)) {
    if (const auto id = std::ranges::find(stream_ids_, heap.stream_id); id != stream_ids_.end())
      round_start_ = (key - (id - stream_ids_.begin())) % heap.step;
  }
  const std::int64_t since = key - round_start_.value_or(0);
  return since / heap.step - (since % heap.step < 0 ? 1 : 0);
}

void HeapTracker::place(Sender& sender, Heap& heap) {
  if (sender.stops.has_any() && sender.stops.precede(heap)) {
    if (is_stop_final_) return void(reject_heap(heap, after_stop));
    sender.stops.resume(heap.stream_id);
  }
  heap.state = Heap::State::placed;
  heap.part.bytes = static_cast<std::int32_t>(heap.items.data.bytes);
  heap.count = !format_.time && heap.step > 1 ? round_of(heap) : heap.key;
  sender.table.note_placed(heap);
  steps_.note_placed(1);
}

/// Whether so many later packets have come that what a heap waits for is lost.
bool HeapTracker::is_overtaken(const Waiting& waiting) const {
  const HeapTable& table = waiting.sender->table;
  return table.has_gone_past(*waiting.heap) && table.turn() - waiting.heap->last_turn > policy_.reorder * streams_;
}

/// Tries the waiting heaps again: those of one sender, or of all if that is null.
void HeapTracker::settle_waiting(const Sender* only) {
  for (bool is_overdue = false, is_done = false; !is_done;) {
    if (std::exchange(has_new_size_, false)) only = nullptr;
    bool has_settled = false;
    for (const Waiting& each : waiting_) {
      if (!each.heap->is_waiting() || (only != nullptr && each.sender != only)) continue;
      if (!is_overdue || is_overtaken(each)) has_settled |= settle(*each.sender, *each.heap, is_overdue);
    }
    // A heap is given up only once all that could show its place are settled.
    is_done = is_overdue && !has_settled;
    is_overdue = !has_settled && !has_new_size_;
  }
  release();
}

void HeapTracker::give_up_on(const std::function<bool(const Waiting&)>& is_overdue) {
  while (true) {
    const Waiting* first = nullptr;
    for (const Waiting& each : waiting_) {
      if (is_overdue(each) && (first == nullptr || each.heap->number < first->heap->number)) first = &each;
    }
    if (first == nullptr) return;
    Sender& sender = *first->sender;
    settle(sender, *first->heap, true);
    settle_waiting(&sender);
  }
}

void HeapTracker::expire(std::int64_t time_ns) {
  if (steps_.has_any()) give_up_on([&](const Waiting& each) { return each.heap->last_ns < time_ns; });
}

void HeapTracker::expire_stopped(std::int64_t now_ns) {
  const auto has_ended = [&](const Waiting& each) { return each.sender->stops.has_ended(std::nullopt, now_ns); };
  if (std::ranges::none_of(waiting_, has_ended)) return;
  steps_.take_commonest();
  settle_waiting(nullptr);
  give_up_on(has_ended);
}

void HeapTracker::expire_all() {
  steps_.take_commonest();
  settle_waiting(nullptr);
  give_up_on([](const Waiting&) { return true; });
}

}  // namespace millrace
