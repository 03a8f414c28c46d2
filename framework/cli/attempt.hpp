#pragma once

#include <optional>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "cli/report_file.hpp"
#include "job/links.hpp"
#include "job/member.hpp"
#include "report/trace_file.hpp"
#include "runtime/run.hpp"
#include "serve/site.hpp"

namespace millrace {

/// This process's run, from its config to its end, with all that it needs around it.
class Attempt {
 public:
  /// `job` and `member` are null for a run by itself.
  Attempt(const Options& options, Console& console, Job* job, Member* member)
      : options_(options), console_(console), job_(job), member_(member) {}

  /// A failure is in the outcome.
  Outcome make(Clock::time_point launched);
  /// It has a path on rank 0 alone, and only once the config has passed.
  const ReportFile& report() const { return report_; }

 private:
  void begin(Clock::time_point launched);
  int see_through();
  Statistics statistics();

  const Options& options_;
  Console& console_;
  Job* job_;
  Member* member_;
  ReportFile report_;
  Statistics blank_;
  std::optional<Links> links_;
  std::unique_ptr<Site> site_;
  std::optional<TraceFile> trace_;
  std::optional<Run> run_;
};

}  // namespace millrace
