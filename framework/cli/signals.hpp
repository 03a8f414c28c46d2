// The handlers of SIGINT, SIGTERM and SIGHUP, and the wake-up by which they reach the supervising thread.
#pragma once

#include <chrono>

namespace millrace {

/// Installs the handlers: the first signal is recorded, and a second ends the process. Call it before the others here.
void catch_signals();
/// The first signal that came, or 0.
int first_signal();
/// Acts as SIGTERM does, but does not count towards the second signal. Any thread may call it.
void stop_as_by_signal();

/// Ends the wait of await_wakeup. Any thread or signal handler may call it.
void wake_supervisor();
/// Waits for wake_supervisor. Returns false if it has not been called since the last wait, nor within `time`.
bool await_wakeup(std::chrono::duration<double> time);

}  // namespace millrace
