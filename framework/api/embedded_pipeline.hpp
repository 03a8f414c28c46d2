// What an mr_pipeline points at.
#pragma once

#include <millrace/millrace.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/run.hpp"

namespace millrace {

/// A pipeline inside another program: first its description, and then its run. See millrace.h for the meaning of each
/// function. They throw ConfigError where the C function returns MR_INVALID.
///
/// Threads: any thread may call, until the destructor is called. mutex_ is never held while a stage or the log callback
/// is called, since those may call back in.
class EmbeddedPipeline {
 public:
  EmbeddedPipeline() = default;
  EmbeddedPipeline(const EmbeddedPipeline&) = delete;
  EmbeddedPipeline& operator=(const EmbeddedPipeline&) = delete;
  ~EmbeddedPipeline();

  const ForkGuard& fork_guard() const { return fork_guard_; }

  void load(std::string yaml, std::string file);
  void add_stage(const std::string& yaml);
  void add_plugin_dir(const std::string& folder);
  void define(const mr_stage_type& type);
  void on_log(Log log);
  std::optional<std::int64_t> set(const std::string& key, const std::string& value,
                                  const std::optional<std::string>& at);

  void start();
  void stop(bool discard);
  /// For MR_FINISH. The pipeline must have started.
  void stop_when_read();
  /// Returns false at the time-out.
  bool wait(std::chrono::duration<double> timeout);
  Statistics statistics(bool lists_changes) { return run().statistics(lists_changes); }
  AppEndpoint& endpoint(bool source, const char* name);

 private:
  enum class Phase : std::uint8_t { draft, starting, started };

  /// Throws, saying that it cannot `what`, if the pipeline has been started.
  std::unique_lock<std::mutex> lock_for_edit(const char* what);
  PlannedPipeline build_plan(const Log& log);
  void forward_stop();
  Run& run();
  Run& ready_run();

  ForkGuard fork_guard_;
  /// Guards the phase, the stop flags and, in Phase::draft, the description. In Phase::starting only start() uses that.
  std::mutex mutex_;
  Phase phase_ = Phase::draft;
  ConfigSource draft_;
  std::vector<ChangeRequest> added_changes_;  ///< They follow the config's schedule.
  bool is_loaded_ = false;
  Node vars_;  ///< The config's variables and folder are kept to expand the values of live parameters.
  std::string folder_;
  Strings plugin_dirs_;
  std::deque<std::pair<std::string, mr_stage_type>> types_;
  bool is_stop_requested_ = false;
  bool discards_ = false;

  std::recursive_mutex log_mutex_;  ///< Held during the log callback, so that it gets one message at a time.
  Log log_;
  std::unique_ptr<Run> run_;
};

}  // namespace millrace
