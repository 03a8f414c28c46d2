// Checks changes of live parameters ahead of their time, when a refusal can still reach whoever asks for them.
#pragma once

#include "plan/stage_instances.hpp"

namespace millrace {

// These throw ConfigError.

/// The request with each STAGE.param.ITEM=VALUE as STAGE.param={ITEM: VALUE}, where that parameter changes by item.
ChangeRequest with_items_as_maps(const Plan& plan, const StageInstances& instances, ChangeRequest request);

/// The stage of this name, if it has the live parameter and the value fits its declaration.
int check_setting(const Plan& plan, const StageInstances& instances, const Override& setting);

/// Has each stage judge its new values in a second instance, which never starts. Any thread may call, also during the
/// run.
void try_settings(const Plan& plan, const StageInstances& instances, const std::vector<Override>& settings);

/// Checks a request that has `at`, and tries its settings.
std::vector<TimedChange> check_timed_request(const Plan& plan, const StageInstances& instances,
                                             const ChangeRequest& request);

/// Checks the config's schedule, and puts the changes of this rank's stages into the plan. Call it before fusion.
void plan_schedule(const Config& config, PlannedPipeline& pipeline);

}  // namespace millrace
