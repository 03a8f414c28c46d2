// The main thread's loop during a run.
#pragma once

#include <functional>

#include "job/job.hpp"
#include "runtime/run.hpp"

namespace millrace {

/// Waits for the run to end, and stops it on a signal or after `duration_s`. In a job, it passes signals and failures
/// between the ranks. It calls `refresh` a few times a second, and at a crash. Returns the signal that stopped the run,
/// or 0. Call catch_signals first.
int wait_and_stop_on_signal(Run& run, Job* job, std::optional<double> duration_s, const Log& log,
                            const std::function<void()>& refresh);

}  // namespace millrace
