// The live table and the status lines of a run that is going on. `run` has the totals, and `recent` covers only the
// last interval, which gives the rates.
#pragma once

#include <optional>
#include <string>

#include "runtime/observe/statistics.hpp"

namespace millrace {

/// The lines of the table, for a terminal of that size. `duration_s` is how long the run is to last, if that is set.
Strings live_table(const Statistics& run, const Statistics& recent, std::optional<double> duration_s, int width,
                   int height);

/// The line that a log gets in place of the table.
std::string status_line(const Statistics& run, const Statistics& recent);

/// The counters that mean a loss, as "packets_lost 3, frames_filled 768"; empty if it has lost nothing.
std::string losses(const StageStatistics& stage);
/// The bottleneck's name, with the reason if it is stalled or waiting for input. Empty if no data has flowed.
std::string bottleneck_text(const Statistics& recent);

}  // namespace millrace
