#include "contract/guarded_buffer.hpp"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::int64_t page = 4096;
constexpr std::int64_t alignment = 256;

/// The guard grows with the buffer, since a stage that mistakes its type overruns by a multiple of the size.
std::int64_t guard_after(std::int64_t bytes) { return page + std::min<std::int64_t>(bytes, 4 << 20); }

}  // namespace

GuardedBuffer::GuardedBuffer(Backend& backend, MemorySpace space, std::int64_t capacity)
    : memory_(backend.allocate(space, page + alignment + capacity + guard_after(capacity))),
      queue_(backend.make_queue()) {}

void* GuardedBuffer::load(std::int64_t bytes, std::span<const std::byte> content, std::byte poison,
                          std::int64_t offset) {
  first_ = page + (offset & (alignment - 1));
  bytes_ = bytes;
  poison_ = poison;
  host_copy_.assign(first_ + bytes + guard_after(bytes), poison);
  std::ranges::copy(content, host_copy_.begin() + first_);
  queue_->copy(memory_->data(), host_copy_.data(), std::ssize(host_copy_));
  queue_->finish();
  return memory_->data() + first_;
}

Bytes GuardedBuffer::fetch(const std::string& what) {
  queue_->copy(host_copy_.data(), memory_->data(), std::ssize(host_copy_));
  queue_->finish();
  const auto is_changed = [&](std::byte byte) { return byte != poison_; };
  const auto begin = host_copy_.begin() + first_;
  const auto end = begin + bytes_;
  if (std::any_of(host_copy_.begin(), begin, is_changed)) fail("it wrote before the start of ", what);
  if (std::any_of(end, host_copy_.end(), is_changed))
    fail("it wrote past the end of ", what, ", which had ", bytes_, " bytes");
  return {begin, end};
}

}  // namespace millrace
