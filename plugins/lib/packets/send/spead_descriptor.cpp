#include "lib/packets/send/spead_descriptor.hpp"

#include <boost/endian/conversion.hpp>

#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {
namespace {

// The items of a descriptor.
constexpr std::uint32_t descriptor_name = 0x10;
constexpr std::uint32_t descriptor_text = 0x11;
constexpr std::uint32_t descriptor_shape = 0x12;
constexpr std::uint32_t descriptor_format = 0x13;
constexpr std::uint32_t descriptor_id = 0x14;
constexpr std::uint32_t descriptor_dtype = 0x15;
/// Every packet has its heap's count and length, and its own offset and length.
constexpr std::int64_t standard_pointers = 4;

/// A letter or flags, and then a big-endian number.
std::string descriptor_field(char first, std::int64_t value, int bytes) {
  std::string field(1, first);
  for (int byte = bytes; byte-- > 0;) field += static_cast<char>(value >> (8 * byte));
  return field;
}

/// A descriptor is a SPEAD packet of its own.
std::string descriptor_packet(const SpeadItemName& item, int address_bits, const std::string& format,
                              const std::string& shape, const std::string& numpy_header) {
  SpeadPointers pointers(address_bits);
  pointers.add_immediate(descriptor_id, item.id);
  std::string payload;
  const auto add = [&](std::uint32_t id, const std::string& bytes) {
    pointers.add_addressed(id, std::ssize(bytes));
    payload += bytes;
  };
  add(descriptor_name, item.name);
  add(descriptor_text, item.description);
  add(descriptor_format, format);
  add(descriptor_shape, shape);
  if (!numpy_header.empty()) add(descriptor_dtype, numpy_header);
  std::string header(pointers.header_bytes(), '\0');
  pointers.write_header(header.data(), 1, 0, std::ssize(payload));
  return header + payload;
}

}  // namespace

std::uint64_t SpeadPointers::immediate(std::uint32_t id, std::uint64_t value) const {
  const std::uint64_t unit = std::uint64_t{1} << address_bits_;
  return std::uint64_t{1} << 63U | id * unit | (value & (unit - 1));
}

void SpeadPointers::add_addressed(std::uint32_t id, std::int64_t bytes) {
  words_.push_back(std::uint64_t{id} << address_bits_ | heap_length_);
  heap_length_ += bytes;
}

std::int64_t SpeadPointers::header_bytes() const {
  return spead::word_bytes * (1 + standard_pointers + std::ssize(words_));
}

void SpeadPointers::write_header(char* to, std::uint64_t heap_count, std::int64_t offset,
                                 std::int64_t payload_bytes) const {
  const auto put = [&](std::uint64_t word) {
    boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(to), word);
    to += spead::word_bytes;
  };
  const std::uint64_t address_bytes = address_bits_ / 8;
  put(spead::magic_and_version << 48U | (8 - address_bytes) << 40U | address_bytes << 32U |
      (standard_pointers + words_.size()));
  put(immediate(spead::heap_count, heap_count));
  put(immediate(spead::heap_length, heap_length_));
  put(immediate(spead::payload_offset, offset));
  put(immediate(spead::payload_length, payload_bytes));
  for (const std::uint64_t word : words_) put(word);
}

std::string number_descriptor(const SpeadItemName& item, int address_bits) {
  return descriptor_packet(item, address_bits, descriptor_field('u', address_bits, 8 - address_bits / 8), "", "");
}

std::string array_descriptor(const SpeadItemName& item, int address_bits, Dtype dtype, Shape shape) {
  if (dtype.is_complex() && (!dtype.is_float() || dtype.bits() < 32)) {
    shape.push_back(2);
    dtype = dtype.real();
  }
  const char integer = dtype.is_unsigned() ? 'u' : 'i';
  const char real = dtype.is_float() ? 'f' : integer;
  std::string lengths;
  std::string fields;
  for (const std::int64_t length : shape) {
    lengths += text(length, ", ");
    fields += descriptor_field(0, length, address_bits / 8);
  }
  return descriptor_packet(item, address_bits, "", fields,
                           text("{'descr': '", dtype.bytes() == 1 ? '|' : '<', dtype.is_complex() ? 'c' : real,
                                dtype.bytes(), "', 'fortran_order': False, 'shape': (", lengths, ")}"));
}

}  // namespace millrace
