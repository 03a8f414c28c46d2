#include "runtime/files/pinned_windows.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

template <class Body>
void on_behalf_of(const std::string& source, Body body) {
  try {
    body();
  } catch (const std::runtime_error& failure) {
    throw SourceFailure(text("stage '", source, "': ", failure.what()));
  }
}

}  // namespace

PinnedWindows::Window::~Window() {
  if (descriptor >= 0) close(descriptor);
}

bool PinnedWindows::defer(const FileRead& read, const struct stat& file, std::int64_t first) {
  const Range part{first, first + read.bytes};
  const std::scoped_lock lock(mutex_);
  const auto holds_part = [&](const Window& window) {
    return window.range.first <= part.first && part.end <= window.range.end && window.offset_of(first) == read.offset &&
           is_same_file(window.file, file);
  };
  const auto found = std::ranges::find_if(windows_, holds_part);
  if (found != windows_.end()) {
    found->parts.push_back(part);
  } else if (open_window(read, file, first)) {
    windows_.back().parts.push_back(part);
  } else {
    return false;
  }
  return true;
}

bool PinnedWindows::open_window(const FileRead& read, const struct stat& file, std::int64_t first) {
  const std::int64_t bytes = std::min(window_bytes_, file.st_size - read.offset);
  if (is_refused_ || has_waiting_ || bytes < std::max(read.bytes, window_bytes_ / 4)) return false;
  if (!windows_.empty() && first < windows_.back().range.end) return false;
  Window& window = windows_.emplace_back();
  window.descriptor = fcntl(read.descriptor, F_DUPFD_CLOEXEC, 0);
  if (window.descriptor < 0) {
    windows_.pop_back();
    return false;
  }
  window.file = file;
  window.name = read.name;
  window.offset = read.offset;
  window.range = {first, first + bytes};
  has_waiting_ = true;
  return true;
}

void PinnedWindows::prepare(Range block) {
  block_parts_.clear();
  std::unique_lock lock(mutex_);
  for (Window& window : windows_) {
    for (const Range& part : window.parts) {
      const Range shared{std::max(part.first, block.first), std::min(part.end, block.end)};
      if (shared.first < shared.end) block_parts_.push_back({shared, &window});
    }
  }
  lock.unlock();
  if (block_parts_.empty()) {
    // It seems that no other window is coming.
    return unpin_before(block.first - 4 * window_bytes_);
  }
  std::ranges::sort(block_parts_, {}, [](const Part& part) { return part.range.first; });
  // Only the last window can be waiting.
  if (Window& last = *block_parts_.back().window; !last.was_tried) {
    if (pinned_.size() > 1) unpin_before(block.first);
    pin(last);
  }
  unpin_before(block.first);
}

void PinnedWindows::pin(Window& window) {
  const std::int64_t lead = window.offset % getpagesize();
  try {
    if (auto pages = map_file(window.descriptor, window.offset - lead, lead + window.range.end - window.range.first))
      window.pages = gpu_.pin_read_only(std::move(pages));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): its parts are read after all.
  }
  if (window.pages) pinned_.push_back(&window);
  window.was_tried = true;
  const std::scoped_lock lock(mutex_);
  is_refused_ = !window.pages;
  has_waiting_ = false;
}

void PinnedWindows::unpin_before(std::int64_t byte) {
  for (; !pinned_.empty() && pinned_.front()->range.end <= byte; pinned_.pop_front()) {
    for (Queue* queue : pinned_.front()->queues) queue->finish();
    pinned_.front()->pages.reset();
  }
}

void PinnedWindows::copy(Range block, std::byte* from, std::byte* to, Queue& queue) {
  std::int64_t done = block.first;
  const auto copy_up_to = [&](std::int64_t end, const std::byte* source) {
    if (end > done) queue.copy(to + (done - block.first), source, end - done);
    done = end;
  };
  for (auto part = block_parts_.begin(); part != block_parts_.end();) {
    auto [range, window] = *part;
    for (++part; part != block_parts_.end() && part->window == window && part->range.first == range.end; ++part)
      range.end = part->range.end;
    const std::int64_t bytes = range.end - range.first;
    if (!window->pages) {
      const FileRead read{from + (range.first - block.first), bytes, window->descriptor, window->offset_of(range.first),
                          window->name.c_str()};
      on_behalf_of(source_, [&] { read_whole(read); });
      continue;
    }
    if (std::ranges::count(window->queues, &queue) == 0) window->queues.push_back(&queue);
    copy_up_to(range.first, from + (done - block.first));
    copy_up_to(range.end, window->pages->data() + window->offset % getpagesize() + (range.first - window->range.first));
    std::atomic_ref(pinned_bytes_).fetch_add(bytes, std::memory_order_relaxed);
  }
  copy_up_to(block.end, from + (done - block.first));
}

void PinnedWindows::confirm(Range block) {
  const std::scoped_lock lock(mutex_);
  for (const Window& window : windows_) {
    if (window.range.end <= block.first || window.range.first >= block.end) continue;
    struct stat now{};
    const std::int64_t needed = window.offset_of(std::min(block.end, window.range.end));
    if (fstat(window.descriptor, &now) != 0 || now.st_size < needed)
      on_behalf_of(source_, [&] { fail_as_cut_short(window.name, needed); });
  }
  // A window stays listed while it is pinned.
  while (!windows_.empty() && windows_.front().range.end <= block.end && !windows_.front().pages) windows_.pop_front();
}

}  // namespace millrace
