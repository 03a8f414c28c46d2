// What is known of one SPEAD heap.
#pragma once

#include "lib/packets/protocols/protocol.hpp"
#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {

/// A heap's time or stream. If the item is addressed, its bytes come in a payload, with the highest first.
class HeapNumber {
 public:
  HeapNumber() = default;
  explicit HeapNumber(const SpeadItem& item)
      : value_(item.value), missing_(item.bytes == 0 ? absent : (item.is_addressed() ? (1U << item.bytes) - 1 : 0U)) {}

  bool is_known() const { return missing_ == 0; }
  std::uint64_t value() const { return value_; }

  /// Takes the bytes of `item` that a payload has, and reads no others. True if that completes it.
  bool read(const SpeadItem& item, std::int64_t offset, std::string_view payload) {
    if (missing_ == 0 || missing_ == absent) return false;
    const std::int64_t end = item.address + item.bytes;
    for (std::int64_t at = std::max(item.address, offset); at < std::min(end, offset + std::ssize(payload)); ++at) {
      value_ |= std::uint64_t{static_cast<std::uint8_t>(payload[at - offset])} << (8 * (end - 1 - at));
      missing_ &= ~(1U << (at - item.address));
    }
    return missing_ == 0;
  }

 private:
  static constexpr unsigned absent = ~0U;

  std::uint64_t value_ = 0;
  unsigned missing_ = absent;  ///< A bit for each byte.
};

struct Heap {
  enum class State : std::uint8_t {
    waiting,  ///< It is not clear yet where it belongs, so its packets are held.
    placed,
    passed,  ///< It has no samples.
    rejected,
  };

  std::int64_t number = 0;  ///< Its heap count, without wrapping.
  std::int64_t length = -1;
  State state = State::waiting;
  const char* fault = nullptr;  ///< Why it is rejected.

  bool has_pointers = false;
  bool has_layout = false;  ///< `items.data` holds, by its pointers or since it is as long as a heap that had them.
  SpeadItems items;
  HeapNumber time, stream;

  bool has_first_packet = false;
  bool has_last_packet = false;
  bool is_one_packet = false;
  bool is_sighted = false;      ///< HeapSteps has been told of it.
  bool is_listed = false;       ///< Among the HeapTracker's waiting heaps.
  std::int64_t first_turn = 0;  ///< How many packets its sender had sent when its first and its latest came.
  std::int64_t last_turn = 0;
  std::int64_t last_ns = 0;

  // Once it is placed.
  std::uint32_t stream_id = 0;
  std::uint64_t key = 0;    ///< Its time, or else its count, less the heaps before it that had no samples.
  std::int64_t step = 1;    ///< The rise of `key` from one heap to the next.
  std::uint64_t count = 0;  ///< With `part`, as its Packets have it.
  HeapPart part;

  bool is_placed() const { return state == State::placed; }
  bool is_waiting() const { return state == State::waiting; }
  bool has_samples() const { return items.data.bytes > 0; }
};

}  // namespace millrace
