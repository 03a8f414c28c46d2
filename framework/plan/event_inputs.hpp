// Inputs of events that go with a stage's samples by their time: what they must be, and how long the samples wait.
#pragma once

#include <optional>

#include "plan/plan.hpp"

namespace millrace {

/// Where the rows of a stream have their time. Nothing unless they are events in f64 that have one.
std::optional<int> time_column(const Stream& stream);

/// Refuses event inputs that cannot be matched with the stage's leading input, sets their offsets from it, and
/// chooses any max_delay_s that the stage has left open.
void match_event_inputs(const Plan& plan, PlannedStage& stage);

/// Sets how many frames of its leading input the stage keeps for its events. All chains must have their sizes.
void size_event_wait(const Plan& plan, PlannedStage& stage);

/// See mr_start.max_hold_s. Sinks do not count, since they can note an event after its samples.
double max_event_hold(const Plan& plan, const PlannedStage& stage);

/// Whether a chain that has events runs a block when only their time has moved.
bool needs_empty_blocks(const Plan& plan, const Chain& chain);

/// Whether a stage further on acts on the progress of an edge's events.
bool is_progress_used(const Plan& plan, int edge);

}  // namespace millrace
