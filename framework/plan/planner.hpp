// Turns a config into a plan. The passes, in order, are each a file of this folder: wiring, placement, plan_builder,
// change_check, fusion, auto_settings (with chains and sizing), and split_by_time. None uses a GPU or starts a thread.
#pragma once

#include <functional>

#include "plan/stage_instances.hpp"
#include "registry/registry.hpp"

namespace millrace {

/// What the planner needs from the job that a plan is one rank's part of. With one rank, the plan has every stage.
struct Peers {
  RankInfo rank_info;
  /// The type of a link's sending or receiving stage. Their configure passes the stream's description from one to the
  /// other.
  std::function<const mr_stage_type*(const Link& link, const std::shared_ptr<LinkState>& state, bool sends)> link_stage;
  /// Called before planning. Throws if the ranks have configs that they cannot share.
  std::function<void(const Config& config)> agree;
};

/// Throws a ConfigError with every problem found, the config's own included.
PlannedPipeline make_plan(const Config& config, const Registry& registry, const Target& target, const Log& log,
                          const Peers& peers = {});

}  // namespace millrace
