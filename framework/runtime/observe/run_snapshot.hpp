#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/schedule/schedule.hpp"

namespace millrace {

/// A stalled stage has work that it does not get on with. A silent one is a live source to which nothing comes.
enum class StageHealth : std::uint8_t { well, silent, stalled };

/// What a run has got done so far.
struct RunSnapshot {
  explicit RunSnapshot(const Plan& plan)
      : flows(plan.stages.size()), health(plan.stages.size()), written(plan.edges.size()), chains(plan.chains.size()) {}

  std::vector<Flow> flows;            ///< By stage.
  std::vector<StageHealth> health;    ///< Likewise.
  std::vector<std::int64_t> written;  ///< By edge, from its first frame on this rank.
  std::vector<Standing> chains;
  std::map<int, LatencyHistogram> delays;  ///< By sink.
  std::optional<Clock::time_point> first_read;
  std::string error;  ///< The first failure.
  bool has_cut_off_source = false;
};

}  // namespace millrace
