// Predicts the sizes in a SPEAD stream's next packets.
#pragma once

#include "lib/packets/receive/heaps/heap.hpp"

namespace millrace {

/// How a sender cuts its heaps into packets: a first one, which may have a longer header, then others of one length,
/// and a last with what is left. It is learnt from the latest packets.
class HeapPattern {
 public:
  /// Where the samples of a heap lie in one of its packets.
  static DatagramLayout layout_of(const SpeadItem& data, std::int64_t offset, std::int64_t header_bytes,
                                  std::int64_t payload_bytes) {
    const std::int64_t end = offset + payload_bytes;
    const std::int64_t first = std::clamp(data.address, offset, end);
    const std::int64_t samples = std::clamp(data.address + data.bytes, offset, end) - first;
    return {header_bytes + payload_bytes, header_bytes + (samples > 0 ? first - offset : payload_bytes), samples};
  }

  void learn(const Heap& heap, const SpeadHeader& header) {
    data_ = heap.items.data;
    length_ = std::max(heap.length, data_.address + data_.bytes);
    const std::int64_t end = header.offset + header.payload_bytes;
    next_offset_ = end < length_ ? end : 0;
    Cut& cut = header.offset == 0 ? first_ : later_;
    cut = {header.bytes, end < length_ ? header.payload_bytes : std::max(cut.payload_bytes, header.payload_bytes)};
  }

  /// A packet has come as it was predicted, with nothing but samples.
  void pass(std::int64_t bytes) { next_offset_ = next_offset_ + bytes < length_ ? next_offset_ + bytes : 0; }

  /// Where in its heap the next packet begins.
  std::int64_t next_offset() const { return next_offset_; }
  std::int64_t longest_datagram() const {
    return std::max(first_.header_bytes + first_.payload_bytes, later_.header_bytes + later_.payload_bytes);
  }
  /// The packet at `offset`, which is then moved on to the next packet's. Its `bytes` are 0 if that is not known.
  DatagramLayout predict(std::int64_t& offset) const {
    const Cut& cut = offset == 0 ? first_ : later_;
    const std::int64_t bytes = std::min(cut.payload_bytes, length_ - offset);
    if (bytes <= 0) return {};
    const DatagramLayout layout = layout_of(data_, offset, cut.header_bytes, bytes);
    offset = offset + bytes < length_ ? offset + bytes : 0;
    return layout;
  }

 private:
  struct Cut {
    std::int64_t header_bytes = 0;
    std::int64_t payload_bytes = 0;
  };

  SpeadItem data_;
  std::int64_t length_ = 0;
  Cut first_, later_;
  std::int64_t next_offset_ = 0;
};

}  // namespace millrace
