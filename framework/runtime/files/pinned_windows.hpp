// Sends parts of a source's stream to the GPU straight from the page cache, with no copy on the CPU.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "registry/file_read.hpp"

namespace millrace {

/// A failure that is a source's, though it came to light in a later stage's block. Its message names the source.
struct SourceFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A window is a range of a file that is also a range of the stream. A reader whose bytes lie in one leaves their place
/// in the ring empty. When the first block that needs them is issued, the window is mapped and pinned, and the copy to
/// the GPU takes them from there.
///
/// CUDA queues no other work while it pins, and it unpins only once the GPU is idle. So the thread that drives the GPU
/// does both itself: it pins while the blocks before are still in flight, and then unpins the window before. Readers
/// copy the frames that follow a window until it has been pinned, so each way gets the share that it can keep up with.
///
/// Threads: readers call defer(). The other calls are for the GPU's thread, with blocks in order. `mutex_` guards the
/// list of windows, their parts and `is_refused_`, and no other lock is taken under it.
class PinnedWindows {
 public:
  /// Bytes of the stream.
  struct Range {
    std::int64_t first = 0;
    std::int64_t end = 0;
  };

  /// `pinned_bytes` counts what has been copied from windows.
  PinnedWindows(Backend& gpu, std::string source, std::int64_t window_bytes, std::int64_t& pinned_bytes)
      : gpu_(gpu), source_(std::move(source)), window_bytes_(window_bytes), pinned_bytes_(pinned_bytes) {}

  /// Takes the read, which starts at that byte of the stream, if it lies in a window or can start one.
  bool defer(const FileRead& read, const struct stat& file, std::int64_t first);

  /// Whether a window has been started and is not pinned yet. Any thread may ask.
  bool has_waiting() const { return has_waiting_.load(std::memory_order_relaxed); }

  /// Pins what the block needs.
  void prepare(Range block);
  /// Whether that block has bytes in a window, in which case copy() must follow.
  bool has_parts() const { return !block_parts_.empty(); }
  /// Queues the copy of that block, whose place in the ring is `from`.
  void copy(Range block, std::byte* from, std::byte* to, Queue& queue);
  /// Call it once the block's work is done. Throws if a file has been cut short meanwhile, since its pages may then
  /// have held zeros.
  void confirm(Range block);

 private:
  struct Window {
    Window() = default;
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window();

    std::int64_t offset_of(std::int64_t byte) const { return offset + byte - range.first; }

    int descriptor = -1;  ///< Its own.
    struct stat file{};
    std::string name;
    std::int64_t offset = 0;
    Range range;
    std::vector<Range> parts;  ///< Those that readers have left out.
    bool was_tried = false;
    /// From the start of the page that `offset` is in. Null before and after its use, and if the system has refused.
    std::unique_ptr<Memory> pages;
    std::vector<Queue*> queues;  ///< Those that have copied from it.
  };
  struct Part {
    Range range;
    Window* window;
  };

  bool open_window(const FileRead& read, const struct stat& file, std::int64_t first);
  void pin(Window& window);
  void unpin_before(std::int64_t byte);

  Backend& gpu_;
  std::string source_;
  std::int64_t window_bytes_;
  std::int64_t& pinned_bytes_;
  std::mutex mutex_;
  std::deque<Window> windows_;             ///< In the stream's order.
  std::atomic<bool> has_waiting_ = false;  ///< It is the last one.
  bool is_refused_ = false;
  std::vector<Part> block_parts_;  ///< Of the block that was prepared last, in order.
  std::deque<Window*> pinned_;
};

}  // namespace millrace
