// Turns the probe's measurements into advice.
#pragma once

#include <string>

#include "config/strings.hpp"
#include "probe/measurements.hpp"

namespace millrace {

/// Sentences that say what limits the machine, and what to set.
Strings tuning_advice(const Measurements& measured);

}  // namespace millrace
