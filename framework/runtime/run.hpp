// One run of a plan, from the start of its stages to their flush. This is all that the program and the library see.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "runtime/control/stage_lifecycle.hpp"
#include "runtime/control/stop_control.hpp"
#include "runtime/control/watchdog.hpp"
#include "runtime/execute/execution.hpp"
#include "runtime/observe/activity_sampler.hpp"
#include "runtime/observe/loss_warnings.hpp"
#include "runtime/observe/statistics.hpp"

namespace millrace {

/// The run begins when this is made, on a thread of its own: the supervisor thread. A failure is not thrown, but shows
/// in the statistics.
///
/// Threads: any thread may call at any time, but for abandon() and the destructor, which are for one thread that is not
/// the run's. The run's own threads must not call what waits; see is_calling(). README.md has the threads and locks.
class Run {
 public:
  /// `gpu` may be null if the plan places nothing there.
  Run(PlannedPipeline planned, std::unique_ptr<Backend> gpu, Log log, RunOptions options = {});
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  /// Stops the run, closes its endpoints, and waits for all of its threads, as the destructor does.
  void abandon();

  /// Ends the sources, and lets what they have given drain.
  /// If `is_urgent`, a stage that the watchdog finds stalled is not waited for, and fails the run.
  void stop(bool is_urgent = false) { stop_control_.stop(is_urgent); }
  /// Ends the run as a stage's failure would.
  void fail_with(const std::string& reason) { stop_control_.fail(reason); }

  /// True once every stage has started.
  bool is_ready();
  /// Waits until every stage has started. Returns false if the run failed first.
  bool await_ready();
  /// The same, but throws ConfigError if a stage stalls while it starts.
  bool await_ready_unless_stalled();
  /// Waits until the run is over. Returns false at the time-out.
  bool wait_for(std::chrono::duration<double> time);

  /// They list the changes of live parameters once the run is over, or with `lists_changes`.
  Statistics statistics(bool lists_changes = false);
  /// The first failure so far, or an empty string.
  std::string error() { return snapshot().error; }
  /// Whether a run that is over has left a thread in a stalled stage. The destructor would wait for that thread.
  bool has_stalled_threads() const { return lifecycle_.has_stalled_threads(); }
  /// Whether the calling thread is working for this run, and so cannot wait for it.
  bool is_calling() const;

  // These need the run to be ready.

  std::deque<AppEndpoint>& endpoints() { return execution_->dispatcher().endpoints(); }
  /// See Schedule::stop_when_read.
  void stop_when_read() { stop_control_.stop_when_read(); }
  /// See LiveParameters::set.
  std::optional<std::vector<std::int64_t>> change(const ChangeRequest& request);
  std::vector<LiveValue> live_values() { return execution_->live_values().current(); }

 private:
  // The supervisor thread's.
  void run_to_end();
  void start();
  void tick();
  void finish(bool has_started);
  void warn_of_pending_changes();

  RunSnapshot snapshot();
  RunSnapshot snapshot_locked();

  std::unique_ptr<Backend> gpu_;
  const Plan plan_;
  StageInstances instances_;
  Log log_;
  RunOptions options_;
  StopControl stop_control_;
  Watchdog watchdog_;
  StageLifecycle lifecycle_;
  LossWarnings loss_warnings_;
  std::optional<ActivitySampler> sampler_;
  Clock::time_point last_tick_;
  std::unique_ptr<RunMemory> memory_;  ///< Other threads may use it once they have seen `execution_`.

  std::mutex mutex_;  ///< Guards what follows. Only the supervisor thread changes that, and each member only once.
  std::condition_variable phase_changed_;
  std::unique_ptr<Execution> execution_;       ///< Set together with `ready_at_`.
  std::optional<Clock::time_point> ready_at_;  ///< When every stage had started.
  std::optional<Clock::time_point> ended_at_;  ///< When the last block had ended.
  bool is_over_ = false;                       ///< The flushes have ended too.
  RunActivity activity_;
  std::jthread supervisor_;
};

}  // namespace millrace
