#pragma once

#include <millrace/millrace.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/run.hpp"

namespace millrace {

/// A pipeline in another program: what has been said of it, and then its run. See millrace.h for the
/// meaning of each function. Any thread may call. They throw ConfigError for MR_INVALID.
class EmbeddedPipeline {
 public:
  EmbeddedPipeline() = default;
  EmbeddedPipeline(const EmbeddedPipeline&) = delete;
  EmbeddedPipeline& operator=(const EmbeddedPipeline&) = delete;
  ~EmbeddedPipeline();

  const ForkGuard& owner() const { return owner_; }

  void load(std::string yaml, std::string file);
  void add_stage(const std::string& yaml);
  void add_plugin_dir(const std::string& folder);
  void define(const mr_stage_type& type);
  void on_log(Log log);
  std::optional<std::int64_t> set(const std::string& key, const std::string& value);

  void start();
  void stop(bool discard);
  /// False at the time-out.
  bool wait(std::chrono::duration<double> timeout);
  Statistics statistics() { return run().statistics(); }
  AppEndpoint& lender(bool source, const char* name);

 private:
  enum class Phase : std::uint8_t { draft, starting, started };

  /// Locks the draft. Throws if it is too late for `what`.
  std::unique_lock<std::mutex> edit(const char* what);
  Plan make(const Log& log);
  void pass_on_stop();
  Run& run();
  Run& ready_run();

  ForkGuard owner_;
  std::mutex mutex_;
  Phase phase_ = Phase::draft;
  Draft draft_;
  bool is_loaded_ = false;
  Node vars_;  ///< This and the next are settled by the start.
  std::string folder_;
  Words plugin_dirs_;
  std::deque<std::pair<std::string, mr_stage_type>> types_;
  bool stop_asked_ = false;
  bool discards_ = false;

  std::recursive_mutex log_mutex_;
  Log log_;
  std::unique_ptr<Run> run_;
};

}  // namespace millrace
