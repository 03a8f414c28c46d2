// The timed work of a run while its blocks flow: the latency limit, ticks, old marks and the check for deadlock.
#pragma once

#include <functional>

#include "runtime/execute/execution.hpp"

namespace millrace {

/// Starts the execution's threads, and returns when the schedule has finished. It joins them, unless one of them has
/// been left behind in a stalled stage. It calls `on_tick` several times a second with no lock held, and an exception
/// from that fails the run. Call it on the run's supervisor thread, once the stages have started.
void supervise(const Plan& plan, Marks& marks, Execution& execution, const std::function<void()>& on_tick);

}  // namespace millrace
