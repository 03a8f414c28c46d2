// The header of one SPEAD packet, version 4.
#pragma once

#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lib/packets/protocols/spead_format.hpp"

namespace millrace {

namespace spead {

constexpr std::uint64_t magic_and_version = 0x5304;
constexpr std::int64_t word_bytes = 8;
constexpr std::int64_t max_heap_bytes = 1 << 30;

// The item IDs that the protocol defines.
constexpr std::uint32_t null_item = 0;
constexpr std::uint32_t heap_count = 1;
constexpr std::uint32_t heap_length = 2;
constexpr std::uint32_t payload_offset = 3;
constexpr std::uint32_t payload_length = 4;
constexpr std::uint32_t descriptor = 5;
constexpr std::uint32_t stream_control = 6;

// Values of stream control.
constexpr std::uint64_t start = 0;
constexpr std::uint64_t stop = 2;

inline std::uint64_t word_at(std::string_view datagram, std::int64_t byte) {
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(&datagram[byte]));
}

/// The fields of an item pointer.
struct Pointer {
  Pointer(std::uint64_t word, int address_bits)
      : is_immediate(word >> 63U != 0),
        id(word << 1U >> (address_bits + 1)),
        value(static_cast<std::int64_t>(word & ((std::uint64_t{1} << address_bits) - 1))) {}

  bool is_immediate;
  std::uint64_t id;
  std::int64_t value;  ///< Or its address in the heap.
};

/// How much more `to` is than `from`, where both wrap at that many bits.
inline std::int64_t rise(std::uint64_t from, std::uint64_t to, int bits) {
  return static_cast<std::int64_t>((to - from) << (64 - bits)) >> (64 - bits);
}

/// The bytes of the header that begins `datagram`, by its first word; 0 if that is not SPEAD's.
std::int64_t header_bytes(std::string_view datagram);

}  // namespace spead

/// What an item pointer says. An immediate item has its value in the pointer, and an addressed one in the heap.
struct SpeadItem {
  std::int64_t bytes = 0;  ///< 0 if there is no such item.
  std::int64_t address = -1;
  std::uint64_t value = 0;

  bool is_addressed() const { return address >= 0; }
  bool operator==(const SpeadItem&) const = default;
};

/// The pointers to the items that a SpeadFormat names.
struct SpeadItems {
  SpeadItem data, time, stream;

  bool operator==(const SpeadItems&) const = default;
};

struct SpeadHeader {
  /// Reads nothing of the payload.
  SpeadHeader(std::string_view datagram, const SpeadFormat& format);

  const char* fault = nullptr;  ///< Why it is malformed, if it is.
  int address_bits = 0;         ///< 48 in SPEAD-64-48.
  std::int64_t bytes = 0;
  std::uint64_t heap_count = 0;
  std::int64_t heap_length = -1;  ///< -1 if it is not stated.
  std::int64_t offset = -1;       ///< Of its payload in the heap.
  std::int64_t payload_bytes = -1;

  bool has_pointers = false;     ///< It says what items its heap has. If not, only the heap's first packet does.
  bool has_other_array = false;  ///< An addressed item that is neither a descriptor nor one of `items`.
  SpeadItems items;
  std::optional<std::uint64_t> control;

 private:
  const char* read_pointers(std::string_view datagram, const SpeadFormat& format);
  const char* measure_items(std::string_view datagram, const SpeadFormat& format);
};

}  // namespace millrace
