#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace millrace {

constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return (value + step - 1) / step * step; }

/// Owns memory on the host or on a device, aligned to 256 bytes or more. Unless it is a file's, it starts as zeros.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  std::byte* data() const { return data_; }
  /// Of mirrored memory: one copy's.
  std::int64_t size() const { return size_; }

 protected:
  std::byte* data_ = nullptr;
  std::int64_t size_ = 0;
};

/// Pages of the host, huge ones where they fit. Throws if there are none.
std::unique_ptr<Memory> map_pages(std::int64_t bytes);

/// A read-only view of a file, from an offset that is a whole number of pages. Null if the system refuses.
std::unique_ptr<Memory> map_file(int descriptor, std::int64_t offset, std::int64_t bytes);

/// A little more than `bytes`, if a mirrored ring can then have huge pages.
std::int64_t quickest_ring_size(std::int64_t bytes);

/// At least `bytes` of host pages, mapped twice in a row. Null if the system refuses.
std::unique_ptr<Memory> map_mirrored_pages(std::int64_t bytes);

}  // namespace millrace
