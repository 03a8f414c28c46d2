#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "runtime/control/watchdog.hpp"
#include "runtime/execute/crew.hpp"
#include "runtime/observe/statistics.hpp"

namespace millrace {

/// One run of a plan, which begins when this is made. Failures end up in the statistics.
class Run {
 public:
  /// `gpu` may be null if the plan places nothing there.
  Run(Plan plan, std::unique_ptr<Backend> gpu, Log log, RunOptions options = {});
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  /// Stops the run, closes what it lends, and waits for it, as the destructor does.
  void abandon();

  /// Ends the sources; what they have given drains. Any thread, at any time.
  /// If `is_urgent`, a stage that the watchdog names is not waited for, and fails the run.
  void stop(bool is_urgent = false);
  /// Ends the run as a stage's failure would.
  void fail_with(const std::string& reason);
  /// True once every stage has started.
  bool is_ready();
  /// Waits for that. False if the run failed first.
  bool await_ready();
  /// Likewise, but throws ConfigError if a stage stalls while it starts.
  bool await_ready_unless_stalled();
  /// True once the run is over.
  bool wait_for(std::chrono::duration<double> time);
  Statistics statistics();
  /// The first failure so far; empty if there is none.
  std::string error();
  /// Of a run that is over: whether it has left a thread in a stalled stage, which the destructor would wait for.
  bool has_stalled_threads() const { return has_stalled_threads_; }

  /// Whether the caller is one of the run's threads, which cannot wait for it.
  bool is_calling();

  // These need the run to be ready.

  std::deque<AppEndpoint>& endpoints() { return crew_->endpoints(); }
  /// Sets a live parameter, and returns the first frame that it holds for; nothing if the stage has ended.
  /// Throws ConfigError if the value is refused, or a stalled stage is in the way.
  std::optional<std::int64_t> change(const Override& setting);

 private:
  void supervise();
  void start_stages();
  void barrier() const;
  void flush_stages();
  void call_watched(int stage, bool may_block, const std::function<void()>& call);
  RunSnapshot tally();
  Watchdog::Stall find_stall();
  Watchdog::Stall find_fatal_stall();
  void tick();
  void warn_of_losses();
  template <class Body>
  bool attempt(Body body);

  std::unique_ptr<Backend> gpu_;
  Plan plan_;
  Log log_;
  RunOptions options_;
  Watchdog watchdog_;
  Clock::time_point ticked_;
  std::vector<std::jthread> callers_;  ///< Left behind in a start or flush.
  std::atomic<bool> has_stalled_threads_ = false;
  std::unique_ptr<RunMemory> storage_;
  std::vector<int> started_;
  std::set<std::pair<std::string, std::string>> warned_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::unique_ptr<Crew> crew_;  ///< Set once every stage has started.
  bool stop_asked_ = false;
  bool is_urgent_ = false;
  std::optional<Clock::time_point> ready_;
  std::optional<Clock::time_point> end_;
  bool over_ = false;
  std::string error_;
  std::jthread supervisor_;
};

}  // namespace millrace
