#include "plan/fusion.hpp"

#include "plan/chains.hpp"

namespace millrace {
namespace {

bool is_frame_for_frame(const PlannedStage& stage) {
  const Steps& steps = stage.steps();
  return stage.traits.stateless && !stage.traits.variable && steps.consume == 1 && steps.produce == 1 &&
         steps.window == 1;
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
  const Operation* operation = pipeline.instances[other].operation();
  const Edge& input = plan.input_edge(neighbour);
  const Edge& output = plan.edges[neighbour.outputs[0]];
  if (operation == nullptr || input.decoding || output.decoding) return false;
  try {
    const bool is_after = kind == StageKind::fused_after;
    if (!pipeline.instances[index].absorb(*operation, is_after, input.stream, output.stream, stage.scratch))
      return false;
  } catch (const std::runtime_error& reason) {
    fail("stage '", stage.name, "' cannot absorb '", neighbour.name, "': ", reason.what());
  }
  pipeline.instances.stages[other].reset();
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

bool absorb_before(PlannedPipeline& pipeline, int index) {
  Plan& plan = pipeline.plan;
  PlannedStage& stage = plan.stages[index];
  if (stage.inputs.size() != 1) return false;
  Edge& between = plan.edges[stage.inputs[0].edge];
  const PlannedStage& neighbour = plan.stages[between.producer];
  // A lossy stage stays, since its branch's drops are counted on it.
  if (between.readers.size() != 1 || !is_frame_for_frame(neighbour) || neighbour.lossy ||
      !offer_neighbour(pipeline, index, between.producer, StageKind::fused_before))
    return false;
  between.is_fused = true;
  stage.inputs[0].edge = neighbour.inputs[0].edge;
  for (const int absorbed : stage.absorbed) plan.stages[absorbed].inputs[0].edge = stage.inputs[0].edge;
  return true;
}

/// `last` is the stage itself, or the last one after it that it has absorbed. Returns the next, or -1.
int absorb_after(PlannedPipeline& pipeline, int index, int last) {
  Plan& plan = pipeline.plan;
  if (plan.stages[last].outputs.size() != 1) return -1;
  Edge& between = plan.edges[plan.stages[last].outputs[0]];
  if (between.readers.size() != 1) return -1;
  const int next = between.readers[0].stage;
  const PlannedStage& neighbour = plan.stages[next];
  // With a hop of one frame, it is sure to join the same chain.
  if (neighbour.steps().hop() != 1 || !follows_directly(plan, neighbour) ||
      !offer_neighbour(pipeline, index, next, StageKind::fused_after))
    return -1;
  between.is_fused = true;
  return next;
}

void list_readers_again(Plan& plan) {
  for (Edge& edge : plan.edges) edge.readers.clear();
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    const PlannedStage& stage = plan.stages[index];
    for (int input = 0; stage.is_scheduled() && input < std::ssize(stage.inputs); ++input)
      plan.edges[stage.inputs[input].edge].readers.push_back({index, input});
  }
}

}  // namespace

void fuse_stages(PlannedPipeline& pipeline) {
  Plan& plan = pipeline.plan;
  if (!plan.engine.fuse) return;
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    if (!plan.stages[index].has_instance()) continue;
    while (absorb_before(pipeline, index)) {
    }
    for (int last = index; last >= 0;) last = absorb_after(pipeline, index, last);
  }
  list_readers_again(plan);
}

}  // namespace millrace
