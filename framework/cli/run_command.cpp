#include "cli/run_command.hpp"

#include <unistd.h>

#include "cli/attempt.hpp"
#include "cli/signals.hpp"
#include "job/launch.hpp"
#include "report/run_report.hpp"

namespace millrace {
namespace {

/// Writes the report, the table and the error, and returns the exit status.
int announce(const Outcome& end, const std::vector<Outcome>& ranks, const ReportFile& report, Console& console) {
  std::string trouble;
  try {
    std::vector<Statistics> runs;
    Strings hosts;
    for (const Outcome& rank : ranks) {
      runs.push_back(rank.run);
      hosts.push_back(rank.host);
    }
    if (end.status != 2) report.write(job_json(end.run, runs, hosts));
    console.print(end.status != 2 && !end.run.stages.empty() ? run_table(end.run) : "");
  } catch (const std::exception& failure) {
    trouble = detail::cause_of(failure);
  }
  if (!end.run.error.empty()) console.error(end.run.error);
  if (trouble.empty()) return end.status;
  console.error(trouble);
  return 1;
}

}  // namespace

int run_command(const Options& options, Console& console, Clock::time_point launched) {
  const Launch launch = find_launch();
  if (!launch.why_alone.empty()) console.log()(MR_LOG_INFO, "not a rank of an MPI job, since " + launch.why_alone);
  const std::unique_ptr<Job> job = Job::join(launch.ranks, first_signal);
  std::optional<Member> member;
  if (job) {
    member.emplace(*job, console.log());
    console.set_prefix(text("rank ", job->seat().rank, ": "));
  }
  Attempt attempt(options, console, job.get(), member ? &*member : nullptr);
  Outcome end = attempt.make(launched);
  const std::vector<Outcome> ranks = member ? member->collect(end) : std::vector<Outcome>();
  if (!ranks.empty()) end = member->total(ranks);
  if (!job || job->seat().rank == 0) end.status = announce(end, ranks, attempt.report(), console);
  // A launcher ends the job as soon as a rank exits with a failure, so none does before the report is written.
  if (member) end = member->settle(end);
  // A thread that is stuck in a stage cannot be ended, nor the memory that it uses freed.
  if (end.has_stragglers) _exit(end.status);
  if (job) job->leave();
  return end.status;
}

}  // namespace millrace
