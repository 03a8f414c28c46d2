#pragma once

#include <functional>

#include "job/job.hpp"
#include "runtime/run.hpp"

namespace millrace {

/// Stops the run on a signal or when its time is up, and calls `refresh` a few times a second, and at a crash. With a
/// job, stops and failures pass between its ranks. Returns once the run is over, with the signal that stopped it, if
/// one did. Needs catch_signals.
int attend(Run& run, Job* job, std::optional<double> duration_s, const Log& log, const std::function<void()>& refresh);

}  // namespace millrace
