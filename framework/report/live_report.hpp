// What is shown of a run while it goes on. Rates are of `recent`, which is what `since` gives.
#pragma once

#include <optional>
#include <string>

#include "runtime/observe/statistics.hpp"

namespace millrace {

/// For a terminal of that size. `duration_s` is how long the run is to last, if that is set.
Strings live_table(const Statistics& run, const Statistics& recent, std::optional<double> duration_s, int width,
                 int height);

/// For a log.
std::string status_line(const Statistics& run, const Statistics& recent);

/// "packets_lost 3, frames_filled 768"; empty if it has lost nothing.
std::string losses(const StageStatistics& stage);
/// The bottleneck's name, and why if it is not for its work. Empty if nothing has happened.
std::string pace_setter(const Statistics& recent);

}  // namespace millrace
