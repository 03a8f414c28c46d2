#pragma once

#include <span>

#include "backend/backend.hpp"
#include "contract/test_data.hpp"

namespace millrace {

/// Memory in any place, with poison on both sides of what a stage is given.
class GuardedBuffer {
 public:
  GuardedBuffer(Backend& backend, MemorySpace space, std::int64_t capacity);

  /// Lays out `bytes`, which start with `content` and go on as poison. They are aligned as they would be
  /// `offset` bytes into a ring.
  void* load(std::int64_t bytes, std::span<const std::byte> content, std::byte poison, std::int64_t offset);
  /// What they hold now. Throws, naming `what`, if the poison around them has changed.
  Bytes fetch(const std::string& what);

 private:
  std::unique_ptr<Memory> memory_;
  std::unique_ptr<Queue> queue_;
  Bytes image_;
  std::int64_t first_ = 0;
  std::int64_t bytes_ = 0;
  std::byte poison_{};
};

}  // namespace millrace
