#include "cli/run_command.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/attend.hpp"
#include "cli/crash.hpp"
#include "cli/live_view.hpp"
#include "cli/signals.hpp"
#include "plan/files.hpp"
#include "report/run_report.hpp"
#include "report/trace_file.hpp"
#include "runtime/target.hpp"

namespace millrace {
namespace {

/// Returns the path to open, if there is one. That it cannot be written should not be found out only after the run.
std::string check_output(const char* option, const std::string& given, Plan& plan) {
  if (given.empty()) return "";
  std::string path = given == "-" ? "/dev/stdout" : given;
  namespace fs = std::filesystem;
  try {
    claim_file(plan.files, {path, true, option});
    if (fs::is_directory(path)) fail("'", path, "' is a folder");
    if (access((fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path()).c_str(), W_OK) != 0) {
      fail("cannot write '", path, "': ", std::strerror(errno));
    }
  } catch (const std::runtime_error& error) {
    throw ConfigError({option}, error.what());
  }
  return path;
}

/// The file of --report, if there is one.
class ReportFile {
 public:
  explicit ReportFile(std::string path) : path_(std::move(path)) {}

  /// So that a run which is killed does not leave an earlier one's success behind.
  void clear() const {
    if (std::error_code ignored; path_ != "/dev/stdout" && std::filesystem::is_regular_file(path_, ignored))
      std::filesystem::resize_file(path_, 0);
  }

  void write(const Statistics& statistics) const {
    if (path_.empty()) return;
    const std::string json = run_json(statistics);
    std::ofstream file(path_);
    file << json;
    file.close();
    if (!file) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  }

 private:
  std::string path_;
};

Statistics failed(Statistics run, const std::string& cause) {
  run.status = Status::failed;
  if (run.error.empty()) run.error = cause;
  return run;
}

/// What a run needs around it.
struct Setting {
  Setting(const Plan& plan, const Options& options, const std::string& trace_path, const Statistics& blank,
          Clock::time_point launched)
      : run(RunOptions::from_environment(launched)) {
    if (options.metrics) {
      site = std::make_unique<Site>(*options.metrics, std::filesystem::path(options.subject).filename(), blank);
      run.show = [this](int stage, const mr_spectrum& row) { site->gallery().add(stage, row); };
    }
    if (trace_path.empty()) return;
    trace.emplace(trace_path, plan, launched);
    run.timing = true;
    run.trace = [this](const Slice& slice) { trace->add(slice); };
  }

  RunOptions run;
  std::unique_ptr<Site> site;
  std::optional<TraceFile> trace;
};

/// Returns the exit status.
int see_through(Run& run, Setting& setting, const Options& options, const ReportFile& report, Console& console) {
  LiveView view(run, console, options, setting.site.get());
  const CrashWitness witness;
  const int stopped_by = attend(run, options.duration_s, console.log(), [&] {
    if (const char* cause = CrashWitness::cause()) {
      report.write(failed(run.statistics(), cause));
      CrashWitness::let_go();
    }
    if (setting.trace) setting.trace->drain();
    view.refresh();
  });
  Statistics end = run.statistics();
  try {
    if (setting.trace) setting.trace->close();
  } catch (const std::exception& failure) {
    end = failed(end, detail::cause_of(failure));
  }
  console.print(run_table(end));
  if (end.status == Status::failed) console.error(end.error);
  report.write(end);
  if (end.status == Status::failed) return 1;
  return stopped_by != 0 && end.cut_short ? 128 + stopped_by : 0;
}

}  // namespace

int run_command(Plan plan, const Options& options, Console& console, Clock::time_point launched) {
  if (const auto lent = std::ranges::find(plan.stages, true, &PlannedStage::lends); lent != plan.stages.end()) {
    throw ConfigError({options.subject}, text("stage '", lent->name, "': ", lent->type,
                                              " is for a program that embeds Millrace; "
                                              "to run the config here, use a file or socket in its place"));
  }
  const ReportFile report(check_output("--report", options.report, plan));
  const std::string trace_path = check_output("--trace", options.trace, plan);
  const Statistics blank = summarise(plan, Tally(plan));
  std::optional<Setting> setting;
  std::optional<Run> run;
  int status = 1;
  try {
    setting.emplace(plan, options, trace_path, blank, launched);
    if (setting->site) console.log()(MR_LOG_INFO, "serving metrics at " + setting->site->url());
    std::unique_ptr<Backend> gpu = open_gpu(plan);
    catch_signals();
    report.clear();
    run.emplace(std::move(plan), std::move(gpu), console.log(), setting->run);
    status = see_through(*run, *setting, options, report, console);
  } catch (const ConfigError&) {
    throw;
  } catch (const std::exception& failure) {
    const char* cause = detail::cause_of(failure);
    console.error(cause);
    if (run) run->fail_with(cause);
    while (run && !run->wait_for(std::chrono::hours(1))) {
    }
    try {
      report.write(failed(run ? run->statistics() : blank, cause));
    } catch (const std::exception& again) {
      if (std::strcmp(again.what(), cause) != 0) console.error(again.what());
    }
  }
  // A thread that is stuck in a stage cannot be ended, nor the memory that it uses freed.
  if (run && run->has_stragglers()) _exit(status);
  return status;
}

}  // namespace millrace
