#pragma once

#include <string>

#include "runtime/observe/statistics.hpp"

namespace millrace {

/// The per-stage table, the bottleneck, and whatever was not passed on.
std::string run_table(const Statistics& run);

/// The document that --report writes.
std::string run_json(const Statistics& run);
/// Of a job: its total, and each rank's own.
std::string job_json(const Statistics& total, const std::vector<Statistics>& ranks, const Strings& hosts);

/// One number of that document: of the stage, or if that is null, of the run. Throws ConfigError if there is none.
double run_figure(const Statistics& run, const char* stage, const std::string& name);

const char* to_string(RunStatus status);
const char* to_string(StageHealth health);
/// Of the sources' bytes.
std::string overall_rate(const Statistics& run);

}  // namespace millrace
