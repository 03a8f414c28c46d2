// The latest heaps of one SPEAD sender.
#pragma once

#include <map>

#include "lib/packets/receive/heaps/heap.hpp"

namespace millrace {

/// Heaps by their count. A packet with no item pointers finds its heap here, and a heap whose pointers are lost finds
/// the neighbours that show where it belongs. A Heap stays at its address until it is forgotten.
///
/// Several heaps may have one count, if their pointers differ: the sender has started again, or counts each stream
/// apart.
class HeapTable {
 public:
  struct Match {
    Heap* heap = nullptr;
    bool is_ambiguous = false;
  };

  explicit HeapTable(std::size_t capacity) : capacity_(capacity) {}
  HeapTable(const HeapTable&) = delete;

  std::size_t size() const { return heaps_.size(); }
  /// How many packets the sender has sent.
  std::int64_t turn() const { return turn_; }
  /// Finds the heap that a packet is of, if it is known.
  Match find(const SpeadHeader& header);
  /// The heap that `add` would forget, if any.
  Heap* oldest_if_full();
  Heap& add(const SpeadHeader& header);
  /// A heap of one packet needs no neighbours. So if a packet is the next such heap after the latest, and differs only
  /// in its time and stream, the latest becomes that heap, with its key and stream. Null if it is not.
  Heap* advance(const SpeadHeader& header);
  /// The same for this many heaps of the latest's stream, which have followed it by `stride` and its step. If the
  /// latest has several packets, this many more of those have come instead.
  void pass(std::int64_t packets, std::int64_t time_ns);
  std::int64_t stride() const { return stride_; }
  /// Whether the latest heap has one packet, and can become the next.
  bool can_advance() const;
  /// Takes what a packet tells of its heap, and reads none of its samples. True if there is any news.
  bool update(Heap& heap, const SpeadHeader& header, std::string_view payload, std::int64_t time_ns);

  /// Gives a heap with no pointers the layout of those that had its length, if they agree.
  void recall_layout(Heap& heap) const;
  /// The sender's stream, if it has only ever named one. A heap need not repeat an item that has not changed.
  std::optional<std::uint64_t> only_stream() const { return has_several_streams_ ? std::nullopt : stream_; }
  /// Whether the heap that was placed last has a higher count.
  bool has_gone_past(const Heap& heap) const { return placed_number_ > heap.number; }
  void note_placed(const Heap& heap);
  /// The placed heap that comes before `heap`, if none of that stream comes after it.
  const Heap* before_last(const Heap& heap, std::uint32_t stream) const;

  /// The key of a heap that has no time. Nothing while a count before it is missing, which may be a heap with no
  /// samples, unless it `is_overdue`.
  std::optional<std::int64_t> key_by_count(const Heap& heap, std::int64_t step, bool is_overdue);
  /// Gives a heap the stream, key and step that its neighbours leave for it. False if they do not tell, or not yet.
  /// Only if it `is_overdue` are they taken to go on as they did.
  bool infer_place(Heap& heap, bool is_overdue) const;

 private:
  using Heaps = std::multimap<std::int64_t, Heap>;
  /// The nearest placed heaps of one stream, on each side of a heap.
  struct Neighbours {
    std::vector<const Heap*> before, after;
  };

  std::int64_t number_of(const SpeadHeader& header) const;
  Heaps::const_iterator locate(const Heap& heap) const;
  Heaps::iterator oldest();
  void renumber_latest(std::int64_t number);
  void note_layout(const Heap& heap);
  void note_stream(std::uint64_t stream);
  std::int64_t span(const Heap& from, const Heap& to) const;
  std::map<std::uint32_t, Neighbours> neighbours_of(const Heap& heap) const;
  std::optional<std::int64_t> steps_by_count(const Heap& heap, const Heap& from, const Heap& to) const;
  std::optional<std::int64_t> steps_by_order(const Heap& heap, const Heap& from, const Heap& to) const;

  std::size_t capacity_;
  Heaps heaps_;
  Heap* latest_ = nullptr;
  std::int64_t turn_ = 0;
  std::int64_t reference_ = 0;  ///< A recent number, from which counts are unwrapped.
  std::int64_t placed_number_ = INT64_MIN;
  std::int64_t stride_ = INT64_MAX;  ///< The least rise in count from one heap of samples to another.
  bool has_passed_any_ = false;
  bool has_shared_counts_ = false;
  std::optional<std::uint64_t> stream_;
  bool has_several_streams_ = false;
  std::map<std::int64_t, std::optional<SpeadItem>> layouts_;  ///< The data item by heap length; nothing if it varies.
};

}  // namespace millrace
