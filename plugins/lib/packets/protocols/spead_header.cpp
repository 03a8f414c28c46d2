#include "lib/packets/protocols/spead_header.hpp"

#include <algorithm>

namespace millrace {
namespace {

/// A packet with more pointers than this and next to no payload had no room for the rest of them.
constexpr std::int64_t many_pointers = 32;

/// An item reaches to the next address in the heap, or to the heap's end. It is empty if a later one has its address.
std::int64_t item_end(std::string_view datagram, const SpeadHeader& header, std::uint32_t id, std::int64_t address) {
  std::int64_t end = header.heap_length >= 0 ? header.heap_length : INT64_MAX;
  bool is_later = false;
  for (std::int64_t at = spead::word_bytes; at < header.bytes; at += spead::word_bytes) {
    const spead::Pointer pointer(spead::word_at(datagram, at), header.address_bits);
    if (pointer.is_immediate) continue;
    // A header may be padded with words of zero, which look like null items at address 0.
    const bool is_on_top = is_later && pointer.value == address && pointer.id != spead::null_item && pointer.id != id;
    if (pointer.value > address || is_on_top) end = std::min(end, pointer.value);
    is_later |= pointer.id == id;
  }
  return end;
}

}  // namespace

std::int64_t spead::header_bytes(std::string_view datagram) {
  if (std::ssize(datagram) < word_bytes) return 0;
  const std::uint64_t word = word_at(datagram, 0);
  const std::uint64_t id_bytes = word >> 40U & 0xffU;
  const std::uint64_t address_bytes = word >> 32U & 0xffU;
  if (word >> 48U != magic_and_version || id_bytes + address_bytes != 8 || id_bytes < 2 || address_bytes == 0) return 0;
  return word_bytes * static_cast<std::int64_t>(1 + (word & 0xffffU));
}

SpeadHeader::SpeadHeader(std::string_view datagram, const SpeadFormat& format) : bytes(spead::header_bytes(datagram)) {
  if (bytes == 0) {
    fault = "it is not SPEAD, version 4, with item pointers of 64 bits";
  } else if (bytes > std::ssize(datagram)) {
    fault = "it is shorter than its item pointers";
  } else {
    address_bits = 8 * datagram[3];
    fault = read_pointers(datagram, format);
  }
  if (fault == nullptr && has_pointers) fault = measure_items(datagram, format);
}

const char* SpeadHeader::read_pointers(std::string_view datagram, const SpeadFormat& format) {
  bool has_count = false;
  bool has_immediates = false;
  for (std::int64_t at = spead::word_bytes; at < bytes; at += spead::word_bytes) {
    const spead::Pointer pointer(spead::word_at(datagram, at), address_bits);
    if (pointer.id <= spead::payload_length) {
      if (!pointer.is_immediate) continue;
      has_count |= pointer.id == spead::heap_count;
      if (pointer.id == spead::heap_count) heap_count = pointer.value;
      if (pointer.id == spead::heap_length) heap_length = pointer.value;
      if (pointer.id == spead::payload_offset) offset = pointer.value;
      if (pointer.id == spead::payload_length) payload_bytes = pointer.value;
      continue;
    }
    (pointer.is_immediate ? has_immediates : has_pointers) = true;
    const SpeadItem item = pointer.is_immediate
                               ? SpeadItem{address_bits / 8, -1, static_cast<std::uint64_t>(pointer.value)}
                               : SpeadItem{0, pointer.value, 0};
    if (pointer.id == format.data) {
      items.data = item;
    } else if (pointer.id == format.time) {
      items.time = item;
    } else if (pointer.id == format.stream) {
      items.stream = item;
    } else if (pointer.is_immediate) {
      if (pointer.id == spead::stream_control) control = item.value;
    } else {
      has_other_array |= pointer.id != spead::descriptor;
    }
  }
  // Later packets may repeat the immediate items alone, which does not show that the heap has no others.
  has_pointers |= has_immediates && offset == 0;
  if (!has_count || offset < 0 || payload_bytes < 0) return "it lacks its heap count, offset or payload length";
  if (bytes + payload_bytes > std::ssize(datagram)) return "it is shorter than its payload length says";
  if (heap_length >= 0 && offset + payload_bytes > heap_length) return "its payload reaches past the end of its heap";
  return nullptr;
}

const char* SpeadHeader::measure_items(std::string_view datagram, const SpeadFormat& format) {
  if (bytes > many_pointers * spead::word_bytes && payload_bytes <= spead::word_bytes &&
      offset + payload_bytes < heap_length)
    return "its heap's item pointers do not fit in one packet";
  if (items.data.bytes > 0) return "its data item is immediate, and so too short to be samples";
  const auto measure = [&](SpeadItem& item, std::uint32_t id) {
    if (item.is_addressed()) item.bytes = item_end(datagram, *this, id, item.address) - item.address;
  };
  measure(items.data, format.data);
  measure(items.time, format.time.value_or(0));
  measure(items.stream, format.stream.value_or(0));
  if (std::min({items.data.bytes, items.time.bytes, items.stream.bytes}) < 0)
    return "it points past the end of its heap";
  if (items.data.bytes > spead::max_heap_bytes) return "its heap has over 1 GiB of samples, or states no length";
  if (std::max(items.time.bytes, items.stream.bytes) > spead::word_bytes)
    return "its time or stream item is longer than 8 bytes; check items";
  return nullptr;
}

}  // namespace millrace
