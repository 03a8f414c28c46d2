// Decides which thread takes which block, and wakes threads when there is a block for them.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/execute/app_endpoint.hpp"
#include "runtime/execute/chain_runner.hpp"
#include "runtime/execute/spin.hpp"
#include "runtime/observe/run_snapshot.hpp"
#include "runtime/schedule/schedule.hpp"

namespace millrace {

/// The run's Schedule, the one lock that guards it, and the queues of threads that wait for it to change.
/// It has no thread of its own.
///
/// Threads: any thread may call, but only while it holds lock(), unless the function says otherwise. A thread completes
/// one task and takes the next under one hold of the lock, and never holds it while a stage works on a block.
/// Whoever changes the schedule calls wake() before unlocking. runtime/README.md has the order of locks.
class Dispatcher {
 public:
  using Lock = std::unique_lock<std::mutex>;
  using Seconds = std::chrono::duration<double>;

  /// `runners` must have one runner for each chain by the time that a task is taken.
  Dispatcher(const Plan& plan, const StageInstances& instances, RunMemory& memory,
             const std::deque<ChainRunner>& runners, const Log& log);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() = default;

  // These need no lock.

  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  /// One for each app_source and app_sink.
  std::deque<AppEndpoint>& endpoints() { return endpoints_; }
  /// Whether a GPU task has become ready since the last take() for the GPU. The GPU driver polls this.
  bool has_new_gpu_task() const { return has_new_gpu_task_.load(std::memory_order_relaxed); }

  // For the threads that run tasks. `executor` is one of the schedule's.

  /// Returns a parked task whose turn has come, or else a new one, or null. See Schedule::claim for the arguments.
  Task* take(int executor, int previous_chain, int lane);
  void complete(Task& task);
  /// Sets aside a CPU task that must wait for its turn at a stage with state. Any worker may take it up again.
  void park(Task& task);
  /// Wakes a worker if the turn of a parked task has come.
  void wake_for_parked_task();
  /// Waits until there may be a task, and returns whether the wait was short enough to have spun through.
  bool wait_for_task(Lock& lock, int executor, bool may_spin);
  /// Sleeps until there may be a task for the GPU, but no longer than `limit`.
  void wait_for_gpu_task(Lock& lock, std::optional<std::chrono::microseconds> limit);

  // For those who control and watch the run.

  Schedule& schedule() { return schedule_; }
  /// Until this is called, wake() wakes no worker and cancels no source.
  void start() { is_running_ = true; }
  /// Acts on a change to the schedule: updates the endpoints, cancels the live sources that are to stop, and wakes
  /// the threads that now have something to do.
  void wake();
  /// The first failure, or an empty string.
  const std::string& error() const { return error_; }
  /// Keeps `reason` if it is the first failure. It does not end the run.
  void record_error(const std::string& reason);
  /// Also ends the sources.
  void fail(const std::string& reason);
  /// Returns false at the time-out.
  bool wait_until_finished(Lock& lock, Seconds timeout);
  /// Waits until a task has produced frames, or the run has finished.
  void wait_for_frames(Lock& lock, Seconds timeout);
  /// Adds the schedule's counts. An error of the dispatcher's replaces that of the snapshot.
  void fill(RunSnapshot& snapshot) const;

  // For live parameters.

  /// No task is taken from a paused chain.
  void set_paused(int chain, bool is_paused);
  bool is_paused(int chain) const { return is_paused_[chain] != 0; }
  /// Waits for `condition`, which is tested when a task ends, and when a pause does.
  /// Returns false at the time-out.
  bool wait_on_chain(Lock& lock, Seconds timeout, const std::function<bool()>& condition);
  std::int64_t parked_tasks(int chain) const { return std::ranges::count(parked_, chain, &Task::chain); }

 private:
  /// The threads of one executor that have nothing to do.
  struct Waiters {
    std::condition_variable woken;
    int asleep = 0;
    int spinning = 0;
    /// Wakes one of those that spin, which clears it.
    alignas(cache_line_bytes) std::atomic<bool> has_task = false;
  };

  std::vector<Task*>::iterator find_resumable(int executor);
  void cancel_stopped_sources();

  const Plan& plan_;
  const StageInstances& instances_;
  const std::deque<ChainRunner>& runners_;

  std::mutex mutex_;
  Schedule schedule_;
  std::vector<Task*> parked_;
  std::deque<Waiters> waiters_;         ///< By executor.
  std::vector<int> sources_to_cancel_;  ///< The chains of the live sources that have not been cancelled yet.
  bool is_running_ = false;
  std::condition_variable supervisor_woken_;
  bool is_waiting_for_frames_ = false;
  std::vector<char> is_paused_;  ///< By chain.
  std::condition_variable chain_changed_;
  int chain_watchers_ = 0;
  std::optional<Clock::time_point> first_read_;
  std::string error_;
  std::deque<AppEndpoint> endpoints_;
  alignas(cache_line_bytes) std::atomic<bool> has_new_gpu_task_ = false;
};

}  // namespace millrace
