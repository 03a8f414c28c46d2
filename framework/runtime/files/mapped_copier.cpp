#include "runtime/files/mapped_copier.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "runtime/files/copy_past_cache.hpp"

namespace millrace {
namespace {

/// Spans are long, since mapping one has to wait while a window is being pinned.
constexpr std::int64_t span_bytes = 512 << 20;
constexpr std::size_t max_spans = 2;
/// Letting go of pages interrupts all the process's cores, so it is done for this many bytes at once.
constexpr std::int64_t max_touched_bytes = 32 << 20;
/// A fault may map this much round its address.
constexpr std::int64_t fault_bytes = 2 << 20;

thread_local MappedCopier::Span* span_in_copy = nullptr;
struct sigaction previous_bus_action{};

extern "C" void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  MappedCopier::Span* const span = span_in_copy;
  const auto* const address = static_cast<const std::byte*>(info->si_addr);
  if (span != nullptr && info->si_code > 0 && address >= span->pages->data() &&
      address < span->pages->data() + span->pages->size()) {
    // The copies that are under way go on through zeros, and then see the flag.
    span->has_faulted = true;
    constexpr int in_place = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(span->pages->data(), span->pages->size(), PROT_READ, in_place, -1, 0) != MAP_FAILED) return;
  }
  // A fault happens again by itself.
  sigaction(number, &previous_bus_action, nullptr);
  if (info->si_code <= 0) raise(number);
}

void catch_bus_errors() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &previous_bus_action);
}

bool copy_from(MappedCopier::Span& span, std::int64_t from, std::byte* to, std::int64_t bytes, bool goes_past_cache) {
  span_in_copy = &span;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (goes_past_cache) {
    copy_past_cache(to, span.pages->data() + from, bytes);
  } else {
    std::memcpy(to, span.pages->data() + from, bytes);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  span_in_copy = nullptr;
  return !span.has_faulted;
}

}  // namespace

MappedCopier::MappedCopier(bool goes_past_cache) : goes_past_cache_(goes_past_cache) {
  static std::once_flag once;
  std::call_once(once, catch_bus_errors);
}

bool MappedCopier::copy(const FileRead& read, const struct stat& file) {
  for (std::int64_t done = 0; done < read.bytes;) {
    const std::shared_ptr<Span> span = find_span(read.descriptor, file, read.offset + done);
    if (!span) return false;
    const std::int64_t from = read.offset + done - span->offset;
    const std::int64_t bytes = std::min({read.bytes - done, span_bytes - from, max_touched_bytes});
    if (!copy_from(*span, from, read.to + done, bytes, goes_past_cache_)) return false;
    let_go(*span, from, bytes);
    done += bytes;
  }
  // The rest of the page that a file has been cut in reads as zeros, with no fault.
  struct stat now{};
  return fstat(read.descriptor, &now) == 0 && now.st_size >= read.offset + read.bytes;
}

std::shared_ptr<MappedCopier::Span> MappedCopier::find_span(int descriptor, const struct stat& file,
                                                            std::int64_t offset) {
  offset -= offset % span_bytes;
  std::shared_ptr<Span> oldest;  // Unmapped after the lock is released.
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Span>& span : spans_) {
    if (span->offset == offset && is_same_file(span->file, file) && !span->has_faulted) return span;
  }
  const auto span = std::make_shared<Span>();
  span->file = file;
  span->offset = offset;
  span->pages = map_file(descriptor, offset, span_bytes);
  if (!span->pages) return nullptr;
  if (spans_.size() == max_spans) {
    oldest = std::move(spans_.front());
    spans_.pop_front();
  }
  return spans_.emplace_back(span);
}

/// Notes that these bytes have been copied, and now and then takes what has been out of the process's memory.
void MappedCopier::let_go(Span& span, std::int64_t from, std::int64_t bytes) {
  std::unique_lock lock(mutex_);
  span.touched_from = std::min(span.touched_from, from - from % fault_bytes);
  span.touched_to = std::max(span.touched_to, round_up(from + bytes, fault_bytes));
  span.touched_bytes += round_up(bytes, fault_bytes / 2);
  if (span.touched_bytes < max_touched_bytes) return;
  const std::int64_t first = std::exchange(span.touched_from, INT64_MAX);
  const std::int64_t end = std::exchange(span.touched_to, 0);
  span.touched_bytes = 0;
  lock.unlock();
  madvise(span.pages->data() + first, end - first, MADV_DONTNEED);
}

}  // namespace millrace
