#pragma once

#include <millrace/plugin.h>

#include <functional>
#include <memory>

#include "runtime/clock.hpp"

namespace millrace {

class OutputLocks;
struct Statistics;

/// The time that one block spent in one stage.
struct TimelineSlice {
  int stage = 0;
  int lane = 0;
  std::int64_t block = 0;
  Clock::time_point begin;
  double seconds = 0;
  bool is_prepare = false;  ///< In its prepare.
};

/// Keeps a run in step with the other ranks of its job. Each call may wait, and throws if the job has failed.
class RankSync {
 public:
  virtual ~RankSync() = default;
  virtual std::uint64_t job_id() const = 0;
  /// Returns once every rank has called it.
  virtual void barrier() = 0;
  /// Before the flushes. See mr_start.whole.
  virtual void wait_for_parts(const Statistics& own) = 0;
  virtual const std::int64_t* whole(int stage) = 0;
};

struct RunOptions {
  bool poison = false;  ///< Fill outputs with NaN first, so that what a stage leaves unwritten shows.
  bool mirror = true;   ///< Map rings twice where the system allows it.
  bool timing = true;   ///< Measure each stage.
  Clock::time_point launched = Clock::now();  ///< Where startup_s counts from.
  /// If set, every block is timed. It is called on the run's threads, several at once, and must not throw.
  std::function<void(const TimelineSlice&)> trace{};

  /// If set, it gets the rows that stages show, likewise.
  std::function<void(int stage, const mr_spectrum&)> show{};

  RankSync* rank_sync = nullptr;
  /// A run takes these itself, unless they were needed before it. It lets go of them when it is over.
  std::shared_ptr<OutputLocks> locks{};

  static RunOptions from_environment(Clock::time_point launched);
};

}  // namespace millrace
