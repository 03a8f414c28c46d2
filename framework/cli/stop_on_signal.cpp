#include "cli/stop_on_signal.hpp"

#include <utility>

#include "cli/crash_handler.hpp"
#include "cli/signals.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {

using namespace std::chrono_literals;

namespace {

/// Tells the job of the run's failure, and the run of the job's. Returns the signal that any rank has had, or 0.
int exchange_failures(Run& run, Job& job) {
  if (const std::string error = run.error(); !error.empty()) job.fail(error);
  if (const std::string failure = job.failure(); !failure.empty()) run.fail_with(failure);
  return job.stop_signal();
}

}  // namespace

int wait_and_stop_on_signal(Run& run, Job* job, std::optional<double> duration_s, const Log& log,
                            const std::function<void()>& refresh) {
  int stopped_by = 0;
  bool is_signalled = false;
  bool is_overdue = false;
  std::atomic<Clock::time_point> began = Clock::time_point::max();
  const auto time_left = [&]() -> std::chrono::duration<double> {
    const Clock::time_point now = Clock::now();
    return duration_s && !is_overdue ? *duration_s * 1s - (now - std::min(now, began.load())) : 1h;
  };
  const auto watch = [&] {
    if (run.await_ready()) began = Clock::now();
    wake_supervisor();
    while (!run.wait_for(1h)) {
    }
    wake_supervisor();
  };
  std::jthread watcher;
  while (true) {
    try {
      if (!watcher.joinable()) watcher = named_thread("watcher", watch);
      const bool was_woken = await_wakeup(std::min<std::chrono::duration<double>>(time_left(), 200ms));
      if (CrashListener::cause() != nullptr) refresh();
      if (run.wait_for(0s)) return stopped_by;
      const int signal = job != nullptr ? exchange_failures(run, *job) : first_signal();
      if (signal != 0 && !std::exchange(is_signalled, true)) {
        if (!is_overdue) stopped_by = signal;
        run.stop(true);
        log(MR_LOG_INFO, "stopping the sources and draining; a second signal aborts");
      }
      if (time_left() <= 0s) {
        is_overdue = true;
        run.stop();
      }
      if (!was_woken) refresh();
    } catch (const std::exception& failure) {
      run.fail_with(detail::cause_of(failure));
      if (run.wait_for(200ms)) return stopped_by;
    }
  }
}

}  // namespace millrace
