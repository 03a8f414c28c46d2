// Chooses the back end for a config, and describes this machine to the planner.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "plan/plan.hpp"
#include "registry/registry.hpp"

namespace millrace {

Target cpu_target();
/// Throws, with the reason, if that GPU cannot be used, or the shipped stages have no code for it.
Target gpu_target(int device);

/// Settles `engine.backend` for this machine, and says why if it was auto. If it is cuda and there
/// is no GPU, that is added to the config's problems, unless the plan is `only_to_check`.
/// The ranks on one machine are dealt out over its GPUs, and share its cores and memory.
Target choose_target(Config& config, bool only_to_check, const Log& log, const RankInfo& rank_info = {});

/// Why the library of a user's stage type cannot run on that GPU; empty if it can, as far as can be told.
std::string missing_plugin_code(const Registry& registry, const std::string& type, int device);
/// Throws ConfigError if a user's stage in the plan has no code for the GPU, or warns if the plan is `only_to_check`.
void check_plugin_code(const Plan& plan, const Registry& registry, bool only_to_check, const Log& log);

/// Opens the plan's GPU. Returns null for the CPU back end.
std::unique_ptr<Backend> open_gpu(const Plan& plan);

}  // namespace millrace
