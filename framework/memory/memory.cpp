#include "memory/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

constexpr std::int64_t huge_page = 2 << 20;
constexpr std::int64_t min_huge_ring = 4 * huge_page;

/// A reserved range of addresses, of which the memory is an aligned part.
class Pages final : public Memory {
 public:
  Pages(std::int64_t size, std::int64_t span, std::int64_t alignment, int protection)
      : reserved_bytes_(span + alignment),
        reserved_(mmap(nullptr, reserved_bytes_, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (reserved_ == MAP_FAILED) fail("cannot allocate ", span, " bytes of host memory: ", std::strerror(errno));
    const auto address = reinterpret_cast<std::intptr_t>(reserved_);
    data_ = static_cast<std::byte*>(reserved_) + (round_up(address, alignment) - address);
    size_ = size;
  }
  ~Pages() override { munmap(reserved_, reserved_bytes_); }

 private:
  std::size_t reserved_bytes_;
  void* reserved_;
};

class FilePages final : public Memory {
 public:
  bool map(int descriptor, std::int64_t offset, std::int64_t bytes) {
    void* const mapped = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, offset);
    if (mapped == MAP_FAILED) return false;
    data_ = static_cast<std::byte*>(mapped);
    size_ = bytes;
    return true;
  }
  ~FilePages() override {
    if (data_ != nullptr) munmap(data_, size_);
  }
};

/// A large ring is filled with half the CPU time in huge pages. Most systems give a memfd none unless
/// asked in this way, which Linux has had since 6.1 and which needs a page in each to start from.
void ask_for_huge_pages(std::byte* data, std::int64_t bytes) {
  constexpr int collapse = 25;  // MADV_COLLAPSE, which older headers lack.
  for (std::int64_t at = 0; at < bytes; at += huge_page) data[at] = {};
  madvise(data, bytes, collapse);
}

std::int64_t whole_pages(std::int64_t bytes) { return round_up(std::max<std::int64_t>(bytes, 1), getpagesize()); }

}  // namespace

std::unique_ptr<Memory> map_pages(std::int64_t bytes) {
  const std::int64_t size = whole_pages(bytes);
  const bool huge = size >= huge_page;
  auto pages = std::make_unique<Pages>(size, size, huge ? huge_page : getpagesize(), PROT_READ | PROT_WRITE);
  if (huge) madvise(pages->data(), size, MADV_HUGEPAGE);
  return pages;
}

std::unique_ptr<Memory> map_file(int descriptor, std::int64_t offset, std::int64_t bytes) {
  auto pages = std::make_unique<FilePages>();
  return pages->map(descriptor, offset, whole_pages(bytes)) ? std::move(pages) : nullptr;
}

std::int64_t quickest_ring_size(std::int64_t bytes) {
  return round_up(bytes, bytes >= min_huge_ring ? huge_page : 256);
}

std::unique_ptr<Memory> map_mirrored_pages(std::int64_t bytes) {
  const std::int64_t size = whole_pages(bytes);
  const bool huge = size >= min_huge_ring && size % huge_page == 0;
  // A memfd is a file, and growing one past the file size limit raises SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(size))
    return nullptr;
  auto pages = std::make_unique<Pages>(size, 2 * size, huge ? huge_page : getpagesize(), PROT_NONE);
  const int file = memfd_create("millrace ring", MFD_CLOEXEC);
  if (file < 0) return nullptr;
  const auto map_at = [&](std::byte* address) {
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
  };
  const bool mapped = ftruncate(file, size) == 0 && map_at(pages->data()) && map_at(pages->data() + size);
  close(file);
  if (mapped && huge) ask_for_huge_pages(pages->data(), 2 * size);
  return mapped ? std::move(pages) : nullptr;
}

}  // namespace millrace
