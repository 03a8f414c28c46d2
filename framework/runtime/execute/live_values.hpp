// Gives stages new values of their live parameters, and keeps the record of that.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "plan/stage_instances.hpp"
#include "runtime/execute/run_memory.hpp"
#include "runtime/observe/statistics.hpp"

namespace millrace {

struct LiveValue {
  std::string stage;
  Node value;  ///< Its `key` is the parameter's name. It is null if none was given and there is no default.
  std::uint32_t kind = MR_PARAM_ANY;
};

/// Threads: any thread may call. Its lock guards the record, and no other is taken inside it.
class LiveValues {
 public:
  /// The report lists no more changes than this, so that a run can take them for any length of time.
  static constexpr std::size_t max_listed = 100'000;

  LiveValues(const Plan& plan, const StageInstances& instances, RunMemory& memory, Log log);

  /// Calls the stage's change, and returns mr_change.retune. None of the stage's work may be in flight, and its GPU
  /// must be current. Throws ConfigError if the stage refuses. Nothing else knows of it until record().
  double change(int stage, const Node& value, std::int64_t frame) const;
  void record(int stage, const Node& value, std::int64_t frame, double retune);
  /// Logs a change, though only at the debug level if another was logged within the last second.
  void announce(int stage, const Node& value, std::int64_t frame);
  /// Of a change whose caller is no longer there to be told. It is logged too.
  void count_refusal(int stage, const std::string& reason);
  void warn_of_missing_time(const TimedChange& timed) const;

  /// Each live parameter as it is now.
  std::vector<LiveValue> current() const;
  /// Adds the counts of refusals, and if `lists_changes`, the changes.
  void add_to(Statistics& statistics, bool lists_changes) const;

 private:
  struct MadeChange {
    int stage;
    int parameter;  ///< An index into values_.
    std::int64_t frame;
  };

  const Plan& plan_;
  const StageInstances& instances_;
  RunMemory& memory_;
  Log log_;

  mutable std::mutex mutex_;
  std::vector<LiveValue> values_;
  std::deque<MadeChange> made_;  ///< The latest.
  std::int64_t omitted_ = 0;
  std::map<int, std::int64_t> refusals_;  ///< By stage.
  Clock::time_point announced_;
};

}  // namespace millrace
