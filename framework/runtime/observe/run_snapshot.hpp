// The raw counts of a run at one moment. The watchdog and the statistics both start from these.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/schedule/schedule.hpp"

namespace millrace {

/// A silent stage is a live source that gets no input. A stalled stage has work, and makes no progress with it.
enum class StageHealth : std::uint8_t { well, silent, stalled };

struct RunSnapshot {
  /// Of a run that has done nothing yet.
  explicit RunSnapshot(const Plan& plan)
      : counts(plan.stages.size()),
        health(plan.stages.size()),
        written(plan.edges.size()),
        chains(plan.chains.size()) {}

  std::vector<StageCounts> counts;    ///< By stage.
  std::vector<StageHealth> health;    ///< By stage.
  std::vector<std::int64_t> written;  ///< By edge: the frames that this rank has written to it.
  std::vector<ChainStatus> chains;
  std::map<int, LatencyHistogram> latencies;  ///< By sink.
  std::optional<Clock::time_point> first_read;
  std::string error;  ///< The first failure.
  bool is_stop_requested = false;
  bool is_stop_urgent = false;
  bool has_cut_off_source = false;  ///< A source was ended because the program had closed all that read it.
};

}  // namespace millrace
