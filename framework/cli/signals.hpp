// Signals, and a bell that they ring, so that the thread which attends a run need not keep looking.
#pragma once

#include <chrono>

namespace millrace {

/// The first SIGINT, SIGTERM or SIGHUP is noted, and a second ends the process. Call it before the others here.
void catch_signals();
/// 0 if there has been none.
int first_signal();

/// Any thread.
void ring_bell();
/// False if it has not rung, since the last call or in that time.
bool await_bell(std::chrono::duration<double> time);

}  // namespace millrace
