#pragma once

#include <functional>

#include "runtime/run.hpp"

namespace millrace {

/// Stops the run on a signal or when its time is up, and calls `refresh` a few times a second, and at a crash. Returns
/// once the run is over, with the signal that stopped it, if one did. Needs catch_signals.
int attend(Run& run, std::optional<double> duration_s, const Log& log, const std::function<void()>& refresh);

}  // namespace millrace
