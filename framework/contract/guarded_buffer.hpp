// Detects writes outside the memory that a stage was given.
#pragma once

#include <span>

#include "backend/backend.hpp"
#include "contract/test_data.hpp"

namespace millrace {

/// Host or GPU memory with a guard zone on each side, which is filled with a known byte: the poison.
class GuardedBuffer {
 public:
  GuardedBuffer(Backend& backend, MemorySpace space, std::int64_t capacity);

  /// Returns the address of `bytes` that start with `content` and go on as poison. They are aligned as they would be
  /// `offset` bytes into a ring.
  void* load(std::int64_t bytes, std::span<const std::byte> content, std::byte poison, std::int64_t offset);
  /// Returns what those bytes hold now. Throws, naming `what`, if the poison around them has changed.
  Bytes fetch(const std::string& what);

 private:
  std::unique_ptr<Memory> memory_;
  std::unique_ptr<Queue> queue_;
  Bytes host_copy_;
  std::int64_t first_ = 0;
  std::int64_t bytes_ = 0;
  std::byte poison_{};
};

}  // namespace millrace
