#include "lib/packets/receive/heaps/heap_table.hpp"

#include <ranges>

namespace millrace {
namespace {

constexpr std::size_t max_layouts = 64;
/// A heap that has had no packet among this many of its sender's is over, even if its last is missing.
constexpr std::int64_t open_turns = 1024;

/// Whether a packet with a heap's count can be one of its own.
bool fits_heap(const Heap& heap, const SpeadHeader& header) {
  if (header.heap_length != heap.length && header.heap_length >= 0 && heap.length >= 0) return false;
  if (!header.has_pointers || !heap.has_pointers) return true;
  // Pointers to an addressed time or stream are the same in every heap.
  const bool may_be_another = header.offset == 0 && heap.has_first_packet && heap.has_last_packet &&
                              (heap.items.time.is_addressed() || heap.items.stream.is_addressed());
  return header.items == heap.items && !may_be_another;
}

/// How many steps on from `from` is `to`; 0 if that is not a whole number above 0.
std::int64_t steps_between(const Heap& from, const Heap& to) {
  const std::int64_t rise = spead::rise(from.key, to.key, from.part.count_bits);
  return rise > 0 && rise % from.step == 0 ? rise / from.step : 0;
}

}  // namespace

std::int64_t HeapTable::number_of(const SpeadHeader& header) const {
  if (heaps_.empty()) return static_cast<std::int64_t>(header.heap_count);
  return reference_ + spead::rise(reference_, header.heap_count, header.address_bits);
}

HeapTable::Match HeapTable::find(const SpeadHeader& header) {
  const std::int64_t number = number_of(header);
  if (latest_ != nullptr && latest_->number == number && !has_shared_counts_ && fits_heap(*latest_, header))
    return {latest_};
  if (heaps_.empty() || number > heaps_.rbegin()->first) return {};
  Match match;
  bool is_open = false;
  for (auto [at, end] = heaps_.equal_range(number); at != end; ++at) {
    Heap& heap = at->second;
    if (!fits_heap(heap, header)) continue;
    const bool is_open_too = !heap.has_last_packet && turn_ - heap.last_turn < open_turns;
    match.is_ambiguous |= is_open && is_open_too && !header.has_pointers;
    if (is_open_too || !is_open) match.heap = &heap;
    is_open |= is_open_too;
  }
  return match;
}

/// Counts may be wild or start again, so the oldest may be at either end.
HeapTable::Heaps::iterator HeapTable::oldest() {
  const auto last = std::prev(heaps_.end());
  return last->second.last_turn < heaps_.begin()->second.last_turn ? last : heaps_.begin();
}

Heap* HeapTable::oldest_if_full() { return heaps_.size() >= capacity_ ? &oldest()->second : nullptr; }

Heap& HeapTable::add(const SpeadHeader& header) {
  const std::int64_t number = number_of(header);
  // A wild count must not move it by so much that the others gain a turn.
  if (heaps_.empty() || std::abs(number - reference_) >> (header.address_bits - 4) == 0) reference_ = number;
  has_shared_counts_ |= !heaps_.empty() && number <= heaps_.rbegin()->first && heaps_.contains(number);
  if (heaps_.size() < capacity_) {
    latest_ = &heaps_.emplace_hint(heaps_.end(), number, Heap())->second;
  } else {
    Heaps::node_type node = heaps_.extract(oldest());
    node.key() = number;
    node.mapped() = Heap();
    latest_ = &heaps_.insert(heaps_.end(), std::move(node))->second;
  }
  latest_->number = number;
  latest_->length = header.heap_length;
  latest_->first_turn = turn_;
  return *latest_;
}

bool HeapTable::can_advance() const {
  return latest_ != nullptr && latest_->is_one_packet && latest_->is_placed() &&
         latest_->part.bytes == latest_->part.full_bytes && &heaps_.rbegin()->second == latest_;
}

void HeapTable::renumber_latest(std::int64_t number) {
  Heaps::node_type node = heaps_.extract(std::prev(heaps_.end()));
  node.key() = latest_->number = reference_ = placed_number_ = number;
  heaps_.insert(heaps_.end(), std::move(node));
  latest_->first_turn = latest_->last_turn = turn_;
}

void HeapTable::pass(std::int64_t packets, std::int64_t time_ns) {
  Heap& heap = *latest_;
  heap.last_turn = turn_ += packets;
  heap.last_ns = time_ns;
  if (!heap.is_one_packet) return;
  renumber_latest(heap.number + packets * stride_);
  heap.key += static_cast<std::uint64_t>(packets) * heap.step;
  heap.count += static_cast<std::uint64_t>(packets) * heap.part.step;
  if (heap.items.time.bytes > 0) heap.items.time.value = heap.key;
  heap.time = HeapNumber(heap.items.time);
}

Heap* HeapTable::advance(const SpeadHeader& header) {
  Heap* const heap = latest_;
  if (!can_advance() || header.payload_bytes != heap->length || header.heap_length != heap->length || header.control)
    return nullptr;
  const auto is_alike = [](const SpeadItem& a, const SpeadItem& b) {
    return a.bytes == b.bytes && !a.is_addressed() && !b.is_addressed();
  };
  const auto& [data, time, stream] = header.items;
  const std::int64_t number = number_of(header);
  if (data != heap->items.data || !is_alike(time, heap->items.time) || !is_alike(stream, heap->items.stream) ||
      stream.value > UINT32_MAX || number - heap->number != stride_)
    return nullptr;
  ++turn_;
  renumber_latest(number);
  heap->items.time.value = time.value;
  heap->items.stream.value = stream.value;
  heap->time = HeapNumber(time);
  heap->stream = HeapNumber(stream);
  heap->key = time.bytes > 0 ? time.value : heap->key + stride_;
  if (stream.bytes > 0) note_stream(heap->stream_id = static_cast<std::uint32_t>(stream.value));
  return heap;
}

bool HeapTable::update(Heap& heap, const SpeadHeader& header, std::string_view payload, std::int64_t time_ns) {
  latest_ = &heap;
  bool has_news = heap.last_turn == 0;
  heap.last_turn = ++turn_;
  heap.last_ns = time_ns;
  heap.length = std::max(heap.length, header.heap_length);
  heap.has_first_packet |= header.offset == 0;
  heap.has_last_packet |= header.offset + header.payload_bytes == heap.length;
  heap.is_one_packet = header.payload_bytes == heap.length;
  if (header.has_pointers && !heap.has_pointers) {
    has_news = heap.has_pointers = heap.has_layout = true;
    heap.items = header.items;
    heap.time = HeapNumber(header.items.time);
    heap.stream = HeapNumber(header.items.stream);
    has_passed_any_ |= !heap.has_samples();
    note_layout(heap);
  }
  has_news |= heap.time.read(heap.items.time, header.offset, payload);
  has_news |= heap.stream.read(heap.items.stream, header.offset, payload);
  if (has_news && heap.stream.is_known()) note_stream(heap.stream.value());
  return has_news;
}

void HeapTable::note_stream(std::uint64_t stream) {
  has_several_streams_ |= stream_ && stream_ != stream;
  stream_ = stream;
}

void HeapTable::note_layout(const Heap& heap) {
  if (layouts_.size() >= max_layouts) layouts_.clear();
  std::optional<SpeadItem>& known = layouts_.try_emplace(heap.length, heap.items.data).first->second;
  if (known != heap.items.data) known.reset();
}

void HeapTable::recall_layout(Heap& heap) const {
  const auto known = layouts_.find(heap.length);
  if (heap.length < 0 || known == layouts_.end()) return;
  heap.has_layout = known->second.has_value();
  heap.items.data = known->second.value_or(SpeadItem());
}

HeapTable::Heaps::const_iterator HeapTable::locate(const Heap& heap) const {
  if (&heaps_.rbegin()->second == &heap) return std::prev(heaps_.end());
  auto at = heaps_.lower_bound(heap.number);
  while (&at->second != &heap) ++at;
  return at;
}

void HeapTable::note_placed(const Heap& heap) {
  if (placed_number_ != INT64_MIN && heap.number != placed_number_)
    stride_ = std::min(stride_, std::abs(heap.number - placed_number_));
  placed_number_ = heap.number;
}

const Heap* HeapTable::before_last(const Heap& heap, std::uint32_t stream) const {
  const Heap* before = nullptr;
  for (const Heap& other : heaps_ | std::views::values) {
    if (!other.is_placed()) continue;
    if (other.stream_id == stream && other.number > heap.number && other.first_turn > heap.first_turn) return nullptr;
    if (other.number < heap.number) before = &other;
  }
  return before;
}

/// How much the count rises from one heap to another, less what heaps with no samples have added.
std::int64_t HeapTable::span(const Heap& from, const Heap& to) const {
  const auto [low, high] = std::minmax(from.number, to.number);
  std::int64_t counts = high - low;
  if (has_passed_any_ && counts > stride_) {
    for (auto at = heaps_.upper_bound(low); at->first < high; at = heaps_.upper_bound(at->first)) {
      if (at->second.has_layout && !at->second.has_samples() && (at->first - low) % stride_ == 0) counts -= stride_;
    }
  }
  return to.number < from.number ? -counts : counts;
}

std::optional<std::int64_t> HeapTable::key_by_count(const Heap& heap, std::int64_t step, bool is_overdue) {
  stride_ = std::min(stride_, step);
  const auto own = locate(heap);
  std::int64_t between = 0;
  for (auto at = own; at != heaps_.begin();) {
    const Heap& before = (--at)->second;
    between += before.has_samples() ? 1 : 0;
    if (!before.is_placed()) continue;
    const std::int64_t counts = span(before, heap);
    const bool lacks_some = has_passed_any_ && counts / stride_ > between;
    if (lacks_some && !is_overdue) return std::nullopt;
    return static_cast<std::int64_t>(before.key) + counts;
  }
  for (auto at = std::next(own); at != heaps_.end(); ++at) {
    if (at->second.is_placed()) return static_cast<std::int64_t>(at->second.key) + span(at->second, heap);
  }
  return heap.number;
}

/// It looks only as far as a stream's third heap, so that streams which have ended are left out.
std::map<std::uint32_t, HeapTable::Neighbours> HeapTable::neighbours_of(const Heap& heap) const {
  std::map<std::uint32_t, Neighbours> streams;
  const auto collect = [&](auto at, const auto& end, std::vector<const Heap*> Neighbours::* side) {
    for (; at != end; ++at) {
      const Heap& other = at->second;
      if (!other.is_placed() || other.number == heap.number) continue;
      std::vector<const Heap*>& found = streams[other.stream_id].*side;
      found.push_back(&other);
      if (found.size() == 3) return;
    }
  };
  const auto own = locate(heap);
  collect(std::make_reverse_iterator(own), heaps_.rend(), &Neighbours::before);
  collect(std::next(own), heaps_.end(), &Neighbours::after);
  return streams;
}

/// How many steps on from `from` a heap is, if counts rise evenly with the key through it, `from` and `to`.
std::optional<std::int64_t> HeapTable::steps_by_count(const Heap& heap, const Heap& from, const Heap& to) const {
  const std::int64_t steps = steps_between(from, to);
  const std::int64_t counts = span(from, to);
  if (steps == 0 || counts < steps || counts % steps != 0) return std::nullopt;
  const std::int64_t own = span(from, heap);
  return own % (counts / steps) == 0 ? std::optional(own / (counts / steps)) : std::nullopt;
}

/// Likewise for one between them, if as many heaps have come there as there is room for.
std::optional<std::int64_t> HeapTable::steps_by_order(const Heap& heap, const Heap& from, const Heap& to) const {
  std::int64_t found = 0;
  std::int64_t own = 0;
  for (auto at = heaps_.upper_bound(from.number); at->first < to.number; ++at) {
    found += !at->second.is_placed() && at->second.has_samples() ? 1 : 0;
    if (&at->second == &heap) own = found;
  }
  return found + 1 == steps_between(from, to) ? std::optional(own) : std::nullopt;
}

bool HeapTable::infer_place(Heap& heap, bool is_overdue) const {
  struct Place {
    const Heap* from;
    std::int64_t steps;
  };
  std::vector<Place> places;
  std::vector<Neighbours> with_room;
  for (const auto& [stream, near] : neighbours_of(heap)) {
    if (heap.stream.is_known() && heap.stream.value() != stream) continue;
    if (near.after.empty() && !is_overdue) return false;
    const bool is_between = !near.before.empty() && !near.after.empty();
    if (near.before.size() + near.after.size() < 2) continue;
    const Heap& from = near.before.empty() ? *near.after[0] : *near.before[is_between ? 0 : 1];
    const Heap& to = near.after.empty() ? *near.before[0] : *near.after[is_between ? 0 : 1];
    if (is_between && steps_between(from, to) == 1) continue;
    if (is_between) with_room.push_back(near);
    if (const std::optional<std::int64_t> steps = steps_by_count(heap, from, to)) places.push_back({&from, *steps});
  }
  if (places.empty() && with_room.size() == 1) {
    const Heap& from = *with_room[0].before[0];
    if (const std::optional<std::int64_t> steps = steps_by_order(heap, from, *with_room[0].after[0]))
      places.push_back({&from, *steps});
  }
  if (places.size() != 1) return false;
  const Heap& from = *places[0].from;
  const std::uint64_t key = from.key + static_cast<std::uint64_t>(places[0].steps) * from.step;
  if (heap.items.data.bytes != from.part.full_bytes ||
      (heap.time.is_known() && spead::rise(key, heap.time.value(), from.part.count_bits) != 0))
    return false;
  heap.stream_id = from.stream_id;
  heap.key = key;
  heap.step = from.step;
  heap.part = from.part;
  return true;
}

}  // namespace millrace
