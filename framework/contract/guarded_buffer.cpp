#include "contract/guarded_buffer.hpp"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::int64_t page = 4096;
constexpr std::int64_t alignment = 256;

/// A stage that takes one type for another overruns by a multiple.
std::int64_t fence_after(std::int64_t bytes) { return page + std::min<std::int64_t>(bytes, 4 << 20); }

}  // namespace

GuardedBuffer::GuardedBuffer(Backend& backend, MemorySpace space, std::int64_t capacity)
    : memory_(backend.allocate(space, page + alignment + capacity + fence_after(capacity))),
      queue_(backend.make_queue()) {}

void* GuardedBuffer::load(std::int64_t bytes, std::span<const std::byte> content, std::byte poison,
                          std::int64_t offset) {
  first_ = page + (offset & (alignment - 1));
  bytes_ = bytes;
  poison_ = poison;
  image_.assign(first_ + bytes + fence_after(bytes), poison);
  std::ranges::copy(content, image_.begin() + first_);
  queue_->copy(memory_->data(), image_.data(), std::ssize(image_));
  queue_->finish();
  return memory_->data() + first_;
}

Bytes GuardedBuffer::fetch(const std::string& what) {
  queue_->copy(image_.data(), memory_->data(), std::ssize(image_));
  queue_->finish();
  const auto is_changed = [&](std::byte byte) { return byte != poison_; };
  const auto begin = image_.begin() + first_;
  const auto end = begin + bytes_;
  if (std::any_of(image_.begin(), begin, is_changed)) fail("it wrote before the start of ", what);
  if (std::any_of(end, image_.end(), is_changed))
    fail("it wrote past the end of ", what, ", which had ", bytes_, " bytes");
  return {begin, end};
}

}  // namespace millrace
