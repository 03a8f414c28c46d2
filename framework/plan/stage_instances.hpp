// The plugins' own objects for a plan's stages. They have state, so they are kept beside the plan and not in it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "plan/plan.hpp"
#include "registry/stage_instance.hpp"

namespace millrace {

/// By stage.
using LinkStates = std::map<int, std::shared_ptr<LinkState>>;

struct StageInstances {
  /// In the plan's order. Null unless PlannedStage::has_instance.
  std::vector<std::unique_ptr<StageInstance>> stages;
  LinkStates links;

  StageInstance& operator[](int stage) const { return *stages[stage]; }
};

/// What planning gives: the plan, and its stages, which are configured but have not started.
struct PlannedPipeline {
  Plan plan;
  StageInstances instances;
};

}  // namespace millrace
