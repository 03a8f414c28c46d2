// Fusion: a stage does the work of its neighbours too, so that the frames between them are never stored.
#pragma once

#include "plan/stage_instances.hpp"

namespace millrace {

/// Offers each stage the neighbours that have declared their operation. Those that it accepts become
/// StageKind::fused_before or fused_after, and lose their instances.
void fuse_stages(PlannedPipeline& pipeline);

}  // namespace millrace
