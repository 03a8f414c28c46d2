#include "runtime/control/supervisor.hpp"

#include <algorithm>

namespace millrace {
namespace {

/// The longest that the supervisor sleeps.
constexpr std::chrono::milliseconds max_sleep{200};
/// Sinks that ask for ticks get one this often, so that what they hold is passed on within a second.
constexpr std::chrono::milliseconds sink_tick_period{400};

/// Returns true, and sets `last` to now, if `period` has passed since `last`.
bool restart_if_due(Clock::time_point& last, Dispatcher::Seconds period) {
  const bool is_due = Clock::now() - last >= period;
  if (is_due) last = Clock::now();
  return is_due;
}

void tick_until_finished(const Plan& plan, Marks& marks, Dispatcher& dispatcher, Dispatcher::Lock& lock,
                         const std::function<void()>& on_tick) {
  // Part-filled blocks are sent on after a quarter of the latency. A source may take half of it, and the rest is for
  // the block to pass the stages.
  const Dispatcher::Seconds release_period(plan.engine.latency_s > 0 ? std::max(0.001, plan.engine.latency_s / 4)
                                                                     : 0.1);
  Schedule& schedule = dispatcher.schedule();
  Clock::time_point released = Clock::now();
  Clock::time_point ticked = released;
  while (!dispatcher.wait_until_finished(lock, std::min<Dispatcher::Seconds>(release_period, max_sleep))) {
    // With no part-filled block to release it sleeps for longer, since its wake-ups are all that an idle pipeline
    // costs.
    if (restart_if_due(released, release_period) && !schedule.release_partial_blocks())
      dispatcher.wait_for_frames(lock, max_sleep);
    for (int edge = 0; edge < std::ssize(plan.edges); ++edge) marks.forget(edge, schedule.oldest_needed(edge));
    if (schedule.is_deadlocked()) {
      dispatcher.fail("no stage can go on: a stage with several inputs is given them at different rates");
      schedule.abandon();
    }
    lock.unlock();
    try {
      for (AppEndpoint& endpoint : dispatcher.endpoints()) endpoint.warn_if_unread();
      on_tick();
      lock.lock();
    } catch (const std::exception& failure) {
      lock.lock();
      dispatcher.fail(detail::cause_of(failure));
    }
    if (restart_if_due(ticked, sink_tick_period)) schedule.tick();
    dispatcher.wake();
  }
}

}  // namespace

void supervise(const Plan& plan, Marks& marks, Execution& execution, const std::function<void()>& on_tick) {
  Dispatcher& dispatcher = execution.dispatcher();
  // The threads wait for this lock, so none takes a task before it is known whether all could be started.
  Dispatcher::Lock lock = dispatcher.lock();
  dispatcher.start();
  try {
    execution.start_threads();
  } catch (const std::exception& failure) {
    dispatcher.fail(text("cannot start a thread: ", detail::cause_of(failure)));
    dispatcher.schedule().abandon();
  }
  dispatcher.wake();
  tick_until_finished(plan, marks, dispatcher, lock, on_tick);
  dispatcher.wake();
  for (int chain = 0; chain < std::ssize(plan.chains); ++chain) {
    if (!dispatcher.schedule().is_idle(chain)) return;
  }
  lock.unlock();
  execution.join_threads();
}

}  // namespace millrace
