#include "cli/run_command.hpp"

#include <unistd.h>

#include "cli/run_session.hpp"
#include "cli/signals.hpp"
#include "job/launch.hpp"
#include "report/run_report.hpp"

namespace millrace {
namespace {

/// Writes the report, the table and the error, and returns the exit status.
int publish_result(const RankResult& end, const std::vector<RankResult>& ranks, const ReportFile& report,
                   Console& console) {
  std::string write_error;
  try {
    std::vector<Statistics> runs;
    Strings hosts;
    for (const RankResult& rank : ranks) {
      runs.push_back(rank.run);
      hosts.push_back(rank.host);
    }
    if (end.status != 2) report.write(job_json(end.run, runs, hosts));
    console.print(end.status != 2 && !end.run.stages.empty() ? run_table(end.run) : "");
  } catch (const std::exception& failure) {
    write_error = detail::cause_of(failure);
  }
  if (!end.run.error.empty()) console.error(end.run.error);
  if (write_error.empty()) return end.status;
  console.error(write_error);
  return 1;
}

}  // namespace

int run_command(const Options& options, Console& console, Clock::time_point launched) {
  const Launch launch = find_launch();
  if (!launch.why_alone.empty()) console.log()(MR_LOG_INFO, "not a rank of an MPI job, since " + launch.why_alone);
  const std::unique_ptr<Job> job = Job::join(launch.ranks, first_signal);
  std::optional<Coordinator> coordinator;
  if (job) {
    coordinator.emplace(*job, console.log());
    console.set_prefix(text("rank ", job->rank_info().rank, ": "));
  }
  RunSession session(options, console, job.get(), coordinator ? &*coordinator : nullptr);
  RankResult end = session.execute(launched);
  const std::vector<RankResult> ranks = coordinator ? coordinator->gather_results(end) : std::vector<RankResult>();
  if (!ranks.empty()) end = coordinator->total(ranks);
  if (!job || job->rank_info().rank == 0) end.status = publish_result(end, ranks, session.report(), console);
  // A launcher ends the job as soon as a rank exits with a failure, so none does before the report is written.
  if (coordinator) end = coordinator->broadcast_result(end);
  // A thread that is stuck in a stage cannot be ended, nor the memory that it uses freed.
  if (end.has_stalled_threads) _exit(end.status);
  if (job) job->leave();
  return end.status;
}

}  // namespace millrace
