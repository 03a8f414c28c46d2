// Finds the quickest way to get a source's bytes out of its files, by timing them as the run goes on.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "plan/target.hpp"
#include "runtime/clock.hpp"
#include "runtime/files/reader_limit.hpp"

namespace millrace {

/// Makes three choices. Readers copy by pread or from a mapping, whichever takes less time for each byte. Those that
/// add nothing stop. Pinned windows are used beside them while the whole stream is quicker for it. Each loser is tried
/// again now and then, since the answers change with the file, the size of its pages and the machine's other load. What
/// comes from a disk is only read.
///
/// Threads: any thread may call. note() takes `mutex_`, and the answers are atomic.
class AccessChooser {
 public:
  /// `readers` is how many of them can copy at once. `disk_bytes` tells how much the process has had from disks so far.
  AccessChooser(int readers, bool may_pin, std::function<std::int64_t()> disk_bytes)
      : readers_(readers), may_pin_(may_pin), disk_bytes_(std::move(disk_bytes)), limit_(readers) {}

  /// FileAccess::read or FileAccess::map.
  FileAccess for_copy() const { return for_copy_.load(std::memory_order_relaxed); }
  bool pins() const { return pins_.load(std::memory_order_relaxed); }
  int most_readers() const { return most_readers_.load(std::memory_order_relaxed); }

  /// A reader has dealt with these bytes in this way.
  void note(FileAccess access, std::int64_t bytes, Clock::time_point began, Clock::time_point ended);

 private:
  /// The time for each byte, with the past fading away.
  struct Cost {
    double bytes = 0;
    double seconds_per_byte = 0;

    void add(double more_bytes, double seconds);
  };

  /// A few milliseconds with pinning, or without.
  struct Phase {
    Clock::time_point began;
    bool follows_change = false;
    double bytes = 0;
    double busy_s = 0;  ///< Of all readers.
  };

  bool is_disk_in_use(std::int64_t bytes, Clock::time_point now);
  void choose_copy(std::int64_t bytes);
  void judge(const Phase& phase, Clock::time_point now);

  int readers_;
  bool may_pin_;
  std::function<std::int64_t()> disk_bytes_;
  std::atomic<FileAccess> for_copy_ = FileAccess::map;
  std::atomic<bool> pins_ = false;
  std::atomic<int> most_readers_ = INT32_MAX;

  std::mutex mutex_;
  Cost read_cost_;
  Cost map_cost_;
  std::int64_t stretch_bytes_ = 0;
  std::int64_t stretches_ = 0;
  ReaderLimit limit_;

  Clock::time_point disk_checked_;
  std::int64_t disk_bytes_then_ = disk_bytes_();
  std::int64_t bytes_since_then_ = 0;
  std::int64_t bytes_left_to_read_ = 0;  ///< Before the disk counts as idle.

  std::optional<Phase> phase_;
  std::array<double, 2> rates_{};  ///< In bytes a second: without pinning, and with.
  Clock::time_point next_trial_;
  Clock::duration trial_interval_ = std::chrono::milliseconds(50);
};

}  // namespace millrace
