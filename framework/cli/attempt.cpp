#include "cli/attempt.hpp"

#include <filesystem>

#include "cli/attend.hpp"
#include "cli/config_plan.hpp"
#include "cli/crash.hpp"
#include "cli/live_view.hpp"
#include "cli/signals.hpp"
#include "job/agreement.hpp"
#include "report/run_report.hpp"
#include "runtime/control/output_locks.hpp"
#include "runtime/target.hpp"

namespace millrace {
namespace {

Statistics failed(Statistics run, const std::string& cause) {
  run.status = RunStatus::failed;
  if (run.error.empty()) run.error = cause;
  return run;
}

void refuse_lenders(const Plan& plan, const std::string& file) {
  const auto lent = std::ranges::find(plan.stages, true, &PlannedStage::lends);
  if (lent == plan.stages.end()) return;
  throw ConfigError(
      {file},
      text("stage '", lent->name, "': ", lent->type,
           " is for a program that embeds Millrace; to run the config here, use a file or socket in its place"));
}

/// A file of an option may have ${rank} in its name, as one in the config may.
std::string for_rank(std::string path, const RankInfo& seat) {
  constexpr std::string_view variable = "${rank}";
  for (std::size_t at = 0; (at = path.find(variable)) != std::string::npos;)
    path.replace(at, variable.size(), text(seat.rank));
  return path;
}

}  // namespace

void Attempt::begin(Clock::time_point launched) {
  Peers peers;
  if (job_ != nullptr) {
    links_.emplace(*job_);
    peers = {job_->seat(),
             [this](const std::shared_ptr<Link>& link, bool sends) { return links_->stage_type(link, sends); },
             [this](const Config& config) { agree_on_configs(*job_, config); }};
  }
  const Log log = console_.log();
  Plan plan = plan_config(options_, log, peers);
  log(MR_LOG_DEBUG,
      text("streams: ", plan.engine.streams, ", threads: ", plan.engine.threads, ", block: ", plan.engine.block_bytes));
  refuse_lenders(plan, options_.subject);
  const std::string report =
      check_output("--report", peers.seat.rank == 0 ? for_rank(options_.report, peers.seat) : "", plan);
  const std::string trace = check_output("--trace", for_rank(options_.trace, peers.seat), plan);
  if (member_ != nullptr) member_->agree(plan);
  blank_ = summarise(plan, RunSnapshot(plan));
  report_ = ReportFile(report);

  RunOptions run = RunOptions::from_environment(launched);
  run.rank_sync = member_;
  // Before any rank touches its report or trace, which may be the other run's too.
  run.locks = std::make_shared<OutputLocks>(plan);
  if (member_ != nullptr) member_->barrier();
  if (options_.metrics) {
    site_ = std::make_unique<Site>(ServerAddress{*options_.metrics, peers.seat.local_rank, options_.metrics_hosts},
                                   std::filesystem::path(options_.subject).filename(), blank_);
    run.show = [this](int stage, const mr_spectrum& row) { site_->gallery().add(stage, row); };
    log(MR_LOG_INFO, "serving metrics at " + site_->url());
  }
  if (!trace.empty()) {
    trace_.emplace(trace, plan, launched);
    run.timing = true;
    run.trace = [this](const TimelineSlice& slice) { trace_->add(slice); };
  }
  std::unique_ptr<Backend> gpu = open_gpu(plan);
  catch_signals();
  report_.reserve();
  run_.emplace(std::move(plan), std::move(gpu), log, run);
}

/// Returns the signal that stopped it, if one did.
int Attempt::see_through() {
  LiveView view(*run_, console_, options_, site_.get());
  const CrashWitness witness;
  bool has_told = false;
  const int stopped_by = attend(*run_, job_, options_.duration_s, console_.log(), [&] {
    if (const char* cause = CrashWitness::cause()) {
      report_.write(run_json(failed(statistics(), cause)));
      if (job_ != nullptr) job_->fail(cause);
      CrashWitness::let_go();
    }
    // If that rank has crashed, the launcher will end this one before the job can.
    if (job_ != nullptr && !job_->failure().empty() && !std::exchange(has_told, true) && report_.is_plain())
      report_.write(run_json(failed(statistics(), job_->failure())));
    if (trace_) trace_->drain();
    view.refresh();
  });
  if (trace_) trace_->close();
  return stopped_by;
}

Statistics Attempt::statistics() { return run_ ? run_->statistics() : blank_; }

Outcome Attempt::make(Clock::time_point launched) {
  Outcome outcome;
  try {
    begin(launched);
    const int stopped_by = see_through();
    outcome.run = statistics();
    outcome.status = stopped_by != 0 && outcome.run.cut_short ? 128 + stopped_by : 0;
    if (outcome.run.status == RunStatus::failed) outcome.status = 1;
  } catch (const std::exception& failure) {
    const char* cause = detail::cause_of(failure);
    if (job_ != nullptr) job_->fail(cause);
    if (run_) run_->fail_with(cause);
    while (run_ && !run_->wait_for(std::chrono::hours(1))) {
    }
    outcome.run = failed(statistics(), cause);
    outcome.status = dynamic_cast<const ConfigError*>(&failure) != nullptr ? 2 : 1;
  }
  if (job_ != nullptr && outcome.run.status == RunStatus::failed) job_->fail(outcome.run.error);
  outcome.has_stragglers = run_ && run_->has_stalled_threads();
  return outcome;
}

}  // namespace millrace
