#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/observe/run_snapshot.hpp"

namespace millrace {

/// Names the stages that have stopped making progress. One thread looks. Any may ask for a stage's health, or for
/// the stalls.
class Watchdog {
 public:
  struct Stall {
    std::string reason;  ///< Empty if there is none.
    std::vector<int> chains;
  };

  /// Gives the stages whose work the GPU may be at.
  using GpuSuspects = std::function<std::vector<int>()>;

  Watchdog(const Plan& plan, Log log);

  /// Now and then. Logs what has changed, and keeps each stage's health. Finds nothing if the watchdog is off.
  Stall look(const RunSnapshot& tally, const GpuSuspects& gpu_suspects);
  /// As of now, for a caller that must not wait for a stalled stage. It tells no one else, so it needs neither the
  /// thread that looks nor the log, which may be held up too. If the watchdog is off, it has the default patience.
  Stall find_stall(const RunSnapshot& tally, const GpuSuspects& gpu_suspects);
  StageHealth health(int stage) const { return stages_[stage].health; }

 private:
  struct Watch {
    /// Whether it has been busy with no progress for that long.
    bool is_overdue(bool is_busy, std::int64_t progress, std::chrono::duration<double> patience);

    std::int64_t last_progress = -1;
    Clock::time_point looked;
    std::chrono::duration<double> waited{};
  };
  struct Patient {
    Watch calls;
    Watch frames;  ///< Of a live source.
    std::atomic<StageHealth> health = StageHealth::well;
  };

  StageHealth examine(int index, const RunSnapshot& tally);
  Stall examine_all(const RunSnapshot& tally, const GpuSuspects& gpu_suspects, std::vector<StageHealth>& found);
  std::string describe_stall(const std::vector<StageHealth>& found, bool is_unsure) const;
  void announce(const std::vector<StageHealth>& found, const std::string& stall, const RunSnapshot& tally);

  const Plan& plan_;
  Log log_;
  std::chrono::duration<double> patience_;
  std::mutex mutex_;  ///< Of the watches.
  std::vector<Patient> stages_;
  std::vector<Watch> chains_;
};

}  // namespace millrace
