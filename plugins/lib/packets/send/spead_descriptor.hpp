// Writes SPEAD headers and item descriptors.
#pragma once

#include <millrace/stage/stream.hpp>
#include <string>
#include <vector>

namespace millrace {

/// The item pointers of one heap, which each of its packets repeats.
class SpeadPointers {
 public:
  explicit SpeadPointers(int address_bits) : address_bits_(address_bits) {}

  void add_immediate(std::uint32_t id, std::uint64_t value) { words_.push_back(immediate(id, value)); }
  /// Adds an item of that many bytes at the heap's end.
  void add_addressed(std::uint32_t id, std::int64_t bytes);

  std::int64_t heap_length() const { return heap_length_; }
  std::int64_t header_bytes() const;
  void write_header(char* to, std::uint64_t heap_count, std::int64_t offset, std::int64_t payload_bytes) const;

 private:
  std::uint64_t immediate(std::uint32_t id, std::uint64_t value) const;

  int address_bits_;
  std::vector<std::uint64_t> words_;
  std::int64_t heap_length_ = 0;
};

struct SpeadItemName {
  std::uint32_t id;
  std::string name;
  std::string description;
};

/// The descriptor of an unsigned number that fills an item pointer's address.
std::string number_descriptor(const SpeadItemName& item, int address_bits);
/// The descriptor of an array. Complex numbers that NumPy has no type for get a last axis of two.
std::string array_descriptor(const SpeadItemName& item, int address_bits, Dtype dtype, Shape shape);

}  // namespace millrace
