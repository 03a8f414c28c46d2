// Finds the stages that have stalled, and the live sources that get no input.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "plan/stage_instances.hpp"
#include "runtime/observe/run_snapshot.hpp"

namespace millrace {

/// A stage has stalled if it has had work and made no progress for engine.watchdog.
///
/// Threads: only the supervisor thread calls check(). Any thread may call find_stall() and health(). check() and
/// find_stall() take a snapshot of the run, so their caller must hold none of the run's locks.
class Watchdog {
 public:
  /// How often check() should be called.
  static constexpr std::chrono::milliseconds period{100};

  struct Stall {
    std::string reason;  ///< Empty if nothing has stalled.
    std::vector<int> chains;
  };

  /// `gpu_suspects` is GpuDriver::suspects. It is called only while a block is in flight on the GPU.
  Watchdog(const Plan& plan, const StageInstances& instances, Log log, std::function<RunSnapshot()> take_snapshot,
           std::function<std::vector<int>()> gpu_suspects);

  /// Updates each stage's health, and logs what has changed. Returns a stall only if the run is to fail for it: if the
  /// config says so, or after an urgent stop or a failure. It finds nothing if the watchdog is off.
  Stall check();
  /// Returns what has stalled now, for a caller that must not wait for a stalled stage. It needs neither the supervisor
  /// nor the log, which may be held up too. If the watchdog is off, this uses the default time-out.
  Stall find_stall();
  StageHealth health(int stage) const { return stages_[stage].health; }

 private:
  class ProgressTimer {
   public:
    /// Whether `is_busy` has been true, with `progress` unchanged, in all calls for the last `timeout`.
    bool is_overdue(bool is_busy, std::int64_t progress, std::chrono::duration<double> timeout);

   private:
    std::int64_t last_progress_ = -1;
    Clock::time_point last_call_;
    std::chrono::duration<double> waited_{};
  };
  struct StageState {
    ProgressTimer calls;
    ProgressTimer frames;  ///< Only for a live source.
    std::atomic<StageHealth> health = StageHealth::well;
  };

  StageHealth examine(int index, const RunSnapshot& snapshot);
  Stall examine_all(const RunSnapshot& snapshot, std::vector<StageHealth>& found);
  std::string describe_stall(const std::vector<StageHealth>& found, bool is_unsure) const;
  void update_health(const std::vector<StageHealth>& found, const std::string& stall, const RunSnapshot& snapshot);

  const Plan& plan_;
  const StageInstances& instances_;
  Log log_;
  std::function<RunSnapshot()> take_snapshot_;
  std::function<std::vector<int>()> gpu_suspects_;
  std::chrono::duration<double> timeout_;
  std::mutex mutex_;  ///< Guards the timers.
  std::vector<StageState> stages_;
  std::vector<ProgressTimer> chains_;
};

}  // namespace millrace
