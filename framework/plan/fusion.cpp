#include "plan/fusion.hpp"

#include "plan/chains.hpp"

namespace millrace {
namespace {

bool is_frame_for_frame(const PlannedStage& stage) {
  const Steps& steps = stage.steps();
  return stage.traits.stateless && !stage.traits.variable && steps.consume == 1 && steps.produce == 1 &&
         steps.window == 1;
}

/// Whether the stage sees its input in another shape than it was written in.
bool reads_reshaped(const Plan& plan, const PlannedStage& stage) {
  const Edge& seen = plan.edges[stage.inputs[0].unfused_edge];
  return seen.view_of && plan.edges[*seen.view_of].decoded().shape() != seen.decoded().shape();
}

/// Returns whether the stage at `index` has taken on the work of the one at `other`, which is then of `kind`.
bool offer_neighbour(PlannedPipeline& pipeline, int index, int other, StageKind kind) {
  Plan& plan = pipeline.plan;
  PlannedStage& stage = plan.stages[index];
  PlannedStage& neighbour = plan.stages[other];
  // A stage that has absorbed another no longer does just what it declared.
  if (neighbour.kind != StageKind::plugin || !neighbour.absorbed.empty() || neighbour.place != stage.place ||
      neighbour.inputs.size() != 1 || neighbour.outputs.size() != 1)
    return false;
  const Edge& input = plan.edges[neighbour.inputs[0].unfused_edge];
  const Edge& output = plan.edges[neighbour.outputs[0]];
  const bool has_fragment = pipeline.instances[other].fragment().has_value();
  if (has_fragment && !is_frame_for_frame(neighbour))
    throw ConfigError(neighbour.where,
                      text("stage '", neighbour.name,
                           "' offers a fragment, so it must be stateless and give one frame for each it takes"));
  if ((input.decoding && !has_fragment) || output.decoding) return false;
  // A stage may take a neighbour's axes for its own, and so those of the gaps on its output. A fragment in front has
  // only flat indices, and gaps of its own.
  if (kind == StageKind::fused_after
          ? reads_reshaped(plan, neighbour)
          : !has_fragment && reads_reshaped(plan, stage.absorbed.empty() ? stage : plan.stages[stage.absorbed.front()]))
    return false;
  try {
    const std::uint32_t taken = pipeline.instances[index].absorb(
        pipeline.instances[other], kind == StageKind::fused_after, input.stream, output.stream, stage.scratch);
    if (taken == 0) return false;
    neighbour.is_fragment = taken == MR_TAKES_FRAGMENT;
  } catch (const std::runtime_error& reason) {
    throw ConfigError(stage.where,
                      text("stage '", stage.name, "' cannot absorb '", neighbour.name, "': ", reason.what()));
  }
  if (neighbour.is_fragment) stage.traits.replayable &= neighbour.traits.replayable;
  if (!neighbour.is_fragment) pipeline.instances.stages[other].reset();
  // The kernel must now make the zeros before the stream's start itself, so it needs the block's position.
  if (kind == StageKind::fused_before && stage.steps().lead > 0) stage.traits.replayable = false;
  stage.absorbed.insert(kind == StageKind::fused_after ? stage.absorbed.end() : stage.absorbed.begin(), other);
  // The stage needs the same tables or totals to do that work. One that is fused after it stays in the chain, where
  // its own block sizes still count for it.
  if (kind == StageKind::fused_before) {
    stage.host_allocation.add(neighbour.host_allocation, stage.steps().hop());
    stage.gpu_allocation.add(neighbour.gpu_allocation, stage.steps().hop());
  }
  neighbour.kind = kind;
  neighbour.fused_into = index;
  neighbour.scratch = {};
  neighbour.batch = 0;
  neighbour.traits.prepares = false;
  return true;
}

/// Whether a live parameter of the stage may change in this run. If not, it is fused like any other.
bool may_change(const PlannedPipeline& pipeline, int index) {
  const PlannedStage& stage = pipeline.plan.stages[index];
  return stage.takes_timed_changes && stage.is_called() && pipeline.instances[index].has_live_parameter();
}

/// Whether the stage may change, and would give all frames of a call the latest value.
bool has_one_value_a_call(const PlannedPipeline& pipeline, int index) {
  if (!may_change(pipeline, index)) return false;
  const std::optional<Fragment>& fragment = pipeline.instances[index].fragment();
  return !(fragment && fragment->remembers);
}

/// Whether the stage's history could be loaded again with a later value of a live parameter of the one at `other`.
bool would_change_history(const PlannedPipeline& pipeline, const PlannedStage& stage, int other) {
  return !stage.steps().has_no_overlap() && has_one_value_a_call(pipeline, other);
}

/// Whether a change of the stage at `other` could fall within a step of a kernel that takes or gives `frames` in each.
bool would_miss_frame(const PlannedPipeline& pipeline, int other, std::int64_t frames) {
  return frames > 1 && has_one_value_a_call(pipeline, other);
}

/// Whether a change of the stage at `other` could fall among frames that this one passes over, and so in no block.
bool would_skip_change(const PlannedPipeline& pipeline, const PlannedStage& stage, int other) {
  return stage.steps().span() - stage.steps().lead < stage.steps().hop() && may_change(pipeline, other);
}

bool absorb_before(PlannedPipeline& pipeline, int index) {
  Plan& plan = pipeline.plan;
  PlannedStage& stage = plan.stages[index];
  if (stage.inputs.size() != 1) return false;
  Edge& between = plan.edges[stage.inputs[0].edge];
  const PlannedStage& neighbour = plan.stages[between.producer];
  // A lossy stage stays, since its branch's drops are counted on it.
  if (between.readers.size() != 1 || !is_frame_for_frame(neighbour) || neighbour.lossy ||
      would_change_history(pipeline, stage, between.producer) || would_skip_change(pipeline, stage, between.producer) ||
      would_miss_frame(pipeline, between.producer, stage.steps().hop()) ||
      !offer_neighbour(pipeline, index, between.producer, StageKind::fused_before))
    return false;
  between.is_fused = true;
  stage.inputs[0].edge = neighbour.inputs[0].edge;
  for (const int absorbed : stage.absorbed) plan.stages[absorbed].inputs[0].edge = stage.inputs[0].edge;
  return true;
}

/// The stage that alone reads `index`, or -1.
int sole_reader(const Plan& plan, int index) {
  const std::vector<int>& outputs = plan.stages[index].outputs;
  if (outputs.size() != 1 || plan.edges[outputs[0]].readers.size() != 1) return -1;
  return plan.edges[outputs[0]].readers[0].stage;
}

/// That stage, if it is sure to join the same chain; or -1.
int sole_follower(const Plan& plan, int index) {
  const int next = sole_reader(plan, index);
  return next >= 0 && plan.stages[next].steps().hop() == 1 && follows_directly(plan, plan.stages[next]) ? next : -1;
}

bool offers_fragment(const PlannedPipeline& pipeline, int index) {
  return pipeline.plan.stages[index].is_called() && pipeline.instances[index].fragment();
}

/// Fragments between two kernels are split where the frames are smallest, since those pass through memory. Returns
/// the first of them that `index` must leave to the later kernel, or -1.
int first_fragment_to_leave(const PlannedPipeline& pipeline, int index) {
  const Plan& plan = pipeline.plan;
  std::int64_t least_bytes = INT64_MAX;
  int first = -1;
  for (int last = index, next = sole_reader(plan, last); next >= 0; last = next, next = sole_reader(plan, next)) {
    const std::int64_t bytes = plan.edges[plan.stages[last].outputs[0]].stream.frame_bytes();
    const bool is_fragment = offers_fragment(pipeline, next);
    if (bytes <= least_bytes) {
      least_bytes = bytes;
      first = is_fragment ? next : -1;
    }
    if (!is_fragment) return plan.stages[next].is_called() && pipeline.instances[next].absorbs() ? first : -1;
  }
  return -1;
}

void absorb_neighbours(PlannedPipeline& pipeline, int index) {
  Plan& plan = pipeline.plan;
  if (!plan.stages[index].is_called() || !pipeline.instances[index].absorbs()) return;
  while (absorb_before(pipeline, index)) {
  }
  const int stop = offers_fragment(pipeline, index) ? -1 : first_fragment_to_leave(pipeline, index);
  for (int next = sole_follower(plan, index);
       next >= 0 && next != stop && !would_miss_frame(pipeline, next, plan.stages[index].steps().produce) &&
       offer_neighbour(pipeline, index, next, StageKind::fused_after);
       next = sole_follower(plan, next))
    plan.edges[plan.stages[next].inputs[0].edge].is_fused = true;
}

}  // namespace

void fuse_stages(PlannedPipeline& pipeline) {
  Plan& plan = pipeline.plan;
  if (!plan.engine.fuse) return;
  // A stage whose operation is taken is gone, and could not be changed.
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    if (may_change(pipeline, index)) pipeline.instances[index].withdraw_operation();
  }
  // The heavy kernels choose first. The element-wise stages that are left then join each other.
  for (const bool of_fragments : {false, true}) {
    for (int index = 0; index < std::ssize(plan.stages); ++index) {
      if (offers_fragment(pipeline, index) == of_fragments) absorb_neighbours(pipeline, index);
    }
    plan.list_readers();
  }
}

}  // namespace millrace
