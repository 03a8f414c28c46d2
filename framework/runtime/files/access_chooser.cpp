#include "runtime/files/access_chooser.hpp"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

/// Copies are made in one way for this many bytes at a time, and costs are the mean of about as many.
constexpr std::int64_t stretch_bytes = 32 << 20;
constexpr int stretches_between_trials = 32;
/// A copy that took longer than this many times the usual has most likely lost its core for a while.
constexpr double max_cost_growth = 4;

constexpr std::chrono::milliseconds disk_check_period{1};
constexpr std::int64_t bytes_read_after_disk = 256 << 20;

/// Time for a few windows.
constexpr std::chrono::milliseconds phase_time{6};
constexpr std::chrono::seconds max_trial_interval{4};
/// Readers that are at work for less of their time than this are not what limits the stream.
constexpr double busy_share = 0.7;
/// Of those that do limit it. The rest of their cores goes to driving the GPU.
constexpr double usual_busy_share = 0.95;

}  // namespace

void AccessChooser::Cost::add(double more_bytes, double seconds) {
  const double sample = std::min(seconds / more_bytes, bytes > 0 ? max_cost_growth * seconds_per_byte : 1);
  bytes = std::min<double>(bytes, stretch_bytes) + more_bytes;
  seconds_per_byte += (sample - seconds_per_byte) * more_bytes / bytes;
}

void AccessChooser::note(FileAccess access, std::int64_t bytes, Clock::time_point began, Clock::time_point ended) {
  const std::scoped_lock lock(mutex_);
  if (is_disk_in_use(bytes, ended)) {
    // A mapping would wait for the disk in each fault, and pinning would hold up the GPU meanwhile.
    for_copy_.store(FileAccess::read, std::memory_order_relaxed);
    pins_.store(false, std::memory_order_relaxed);
    most_readers_.store(INT32_MAX, std::memory_order_relaxed);
    phase_ = {};
    return;
  }
  const double seconds = seconds_between(began, ended);
  if (access != FileAccess::pin) {
    (access == FileAccess::map ? map_cost_ : read_cost_).add(static_cast<double>(bytes), seconds);
    choose_copy(bytes);
  }
  // Pinning is for few cores, which cannot use up the memory's bandwidth.
  if (!may_pin_) {
    limit_.note(bytes, seconds, ended);
    return most_readers_.store(limit_.most(), std::memory_order_relaxed);
  }
  if (!phase_) phase_ = Phase{.began = began, .follows_change = true};
  phase_->bytes += static_cast<double>(bytes);
  phase_->busy_s += seconds;
  if (ended - phase_->began >= phase_time) judge(*std::exchange(phase_, Phase{.began = ended}), ended);
}

bool AccessChooser::is_disk_in_use(std::int64_t bytes, Clock::time_point now) {
  bytes_since_then_ += bytes;
  bytes_left_to_read_ -= bytes;
  if (now - disk_checked_ >= disk_check_period) {
    disk_checked_ = now;
    const std::int64_t before = std::exchange(disk_bytes_then_, disk_bytes_());
    // A little may be for something else, such as a library's code.
    if (disk_bytes_then_ - before > std::exchange(bytes_since_then_, 0) / 4)
      bytes_left_to_read_ = bytes_read_after_disk;
  }
  return bytes_left_to_read_ > 0;
}

void AccessChooser::choose_copy(std::int64_t bytes) {
  stretch_bytes_ += bytes;
  if (stretch_bytes_ < stretch_bytes) return;
  stretch_bytes_ = 0;
  // A way that has not been tried yet has no cost. The first trial comes soon, since a run's start is uneven.
  const bool is_trial = ++stretches_ % stretches_between_trials == 4;
  const bool maps = (map_cost_.seconds_per_byte < read_cost_.seconds_per_byte) != is_trial;
  for_copy_.store(maps ? FileAccess::map : FileAccess::read, std::memory_order_relaxed);
}

void AccessChooser::judge(const Phase& phase, Clock::time_point now) {
  const double seconds = seconds_between(phase.began, now);
  const double measured = phase.bytes / seconds;
  // A way that has not been timed yet has no cost.
  const auto [lower, higher] = std::minmax(read_cost_.seconds_per_byte, map_cost_.seconds_per_byte);
  const double by_readers = usual_busy_share * readers_ / (lower > 0 ? lower : higher);
  const double busy = phase.busy_s / seconds / readers_;
  const bool is_pinning = pins();
  double& rate = rates_[is_pinning ? 1 : 0];
  // Readers are slow to get going, and a first window comes at once. So both ways start high, and are then corrected.
  rate = phase.follows_change ? std::max(measured, is_pinning ? 0 : by_readers) : 0.75 * rate + 0.25 * measured;

  const bool may_gain = is_pinning ? rate < by_readers : busy > busy_share;
  const bool is_trial = now >= next_trial_;
  if (!may_gain || (!is_trial && rates_[is_pinning ? 0 : 1] <= rate)) return;
  pins_.store(!is_pinning, std::memory_order_relaxed);
  phase_->follows_change = true;
  if (!is_trial) return;
  next_trial_ = now + trial_interval_;
  trial_interval_ = std::min<Clock::duration>(4 * trial_interval_, max_trial_interval);
}

}  // namespace millrace
