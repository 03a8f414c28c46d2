#pragma once

#include <functional>

#include "plan/plan.hpp"
#include "registry/registry.hpp"

namespace millrace {

/// The job that a plan is one rank's part of. With one rank, the plan has every stage.
struct Peers {
  Seat seat;
  /// The type of a link's sending or receiving stage. Their configure passes the stream's description from one to the
  /// other.
  std::function<const mr_stage_type*(const std::shared_ptr<Link>& link, bool sends)> link_stage;
  /// Before planning. Throws if the ranks have configs that they cannot share.
  std::function<void(const Config& config)> agree;
};

/// Throws a ConfigError with every problem found, the config's own included.
Plan make_plan(const Config& config, const Registry& registry, const Target& target, const Log& log,
               const Peers& peers = {});

}  // namespace millrace
