// A run's statistics as Prometheus metrics, and its health.
#pragma once

#include <string>

#include "runtime/observe/statistics.hpp"

namespace millrace {

/// In version 0.0.4 of Prometheus's text format.
std::string prometheus_text(const Statistics& run, const std::string& version);

/// What is wrong with a run that is going on; empty if nothing is.
std::string health_problem(const Statistics& run);

}  // namespace millrace
