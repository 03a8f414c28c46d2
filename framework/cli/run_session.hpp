// The body of `pipeline run` in one process.
#pragma once

#include <optional>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/report_file.hpp"
#include "job/coordinator.hpp"
#include "job/link_stages.hpp"
#include "report/trace_file.hpp"
#include "runtime/run.hpp"
#include "serve/control_server.hpp"
#include "serve/metrics_server.hpp"

namespace millrace {

/// Plans a config and runs it, and owns what the options add to the run: the report, the trace and the servers.
class RunSession {
 public:
  /// `job` and `coordinator` are null outside an MPI job.
  RunSession(const Options& options, Console& console, Job* job, Coordinator* coordinator)
      : options_(options), console_(console), job_(job), coordinator_(coordinator) {}

  /// Plans, runs and waits for the end. A failure is returned in the result, not thrown.
  RankResult execute(Clock::time_point launched);
  /// The report has a path only on rank 0, and only once the config has been planned.
  const ReportFile& report() const { return report_; }

 private:
  void start(Clock::time_point launched);
  int wait_for_run();
  Statistics statistics();

  const Options& options_;
  Console& console_;
  Job* job_;
  Coordinator* coordinator_;
  ReportFile report_;
  Statistics initial_statistics_;
  std::optional<LinkStages> links_;
  std::unique_ptr<MetricsServer> server_;
  std::optional<TraceFile> trace_;
  std::optional<Run> run_;
  std::optional<ControlServer> control_;
};

}  // namespace millrace
