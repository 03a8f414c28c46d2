#include "plan/chains.hpp"

#include <numeric>

namespace millrace {
namespace {

/// What one quantum of a chain amounts to so far.
struct Yield {
  std::int64_t frames = 1;  ///< At the chain's end; 0 if that differs from block to block.
  double bytes = 0;         ///< On its widest edge.
};

bool is_in_lossy_branch(const Plan& plan, const PlannedStage& stage) {
  return stage.spills ||
         (stage.inputs.size() == 1 && is_in_lossy_branch(plan, plan.stages[plan.edges[stage.inputs[0]].producer]));
}

Executor executor_of(const Plan& plan, const PlannedStage& stage) {
  if (stage.lends) return Executor::program;
  if (stage.place == Place::gpu) return Executor::gpu;
  // On the workers, a slow branch would hold up the others after all.
  if (is_in_lossy_branch(plan, stage)) return Executor::own_thread;
  const bool may_block = !stage.steps.stateless && (stage.inputs.empty() || stage.outputs.empty());
  return may_block ? Executor::own_thread : Executor::workers;
}

/// How many times longer the quantum must be for the stage to join; 0 if it cannot.
std::int64_t growth(const Yield& yield, const Steps& steps, std::int64_t block_bytes) {
  if (yield.frames == 0) return steps.hop() == 1 ? 1 : 0;
  const std::int64_t factor = steps.hop() / std::gcd(steps.hop(), yield.frames);
  return factor == 1 || yield.bytes * static_cast<double>(factor) <= static_cast<double>(block_bytes) ? factor : 0;
}

}  // namespace

bool follows_directly(const Plan& plan, const PlannedStage& stage) {
  if (!plan.engine.fuse || stage.inputs.size() != 1) return false;
  const Edge& edge = plan.edges[stage.inputs[0]];
  const PlannedStage& producer = plan.stages[edge.producer];
  const Steps& steps = stage.steps;
  // A rank's share must start on the very frame, and a chain starts where all its stages can.
  if (plan.engine.splits_time && plan.seat.ranks > 1 && (stage.merges() || stage.outputs.empty())) return false;
  return edge.consumers.size() == 1 && producer.outputs.size() == 1 && edge.place == stage.place &&
         executor_of(plan, stage) == executor_of(plan, producer) && executor_of(plan, stage) != Executor::own_thread &&
         !producer.steps.variable && !steps.variable && steps.window == steps.consume && steps.lead == 0;
}

void form_chains(Plan& plan) {
  plan.chains.clear();
  std::vector<Yield> yields;
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    PlannedStage& stage = plan.stages[index];
    if (!stage.is_scheduled()) continue;
    std::int64_t factor = 0;
    if (follows_directly(plan, stage)) {
      stage.chain = plan.stages[plan.edges[stage.inputs[0]].producer].chain;
      factor = growth(yields[stage.chain], stage.steps, plan.engine.block_bytes);
    }
    if (factor == 0) {
      factor = 1;
      stage.chain = static_cast<int>(plan.chains.size());
      plan.chains.push_back({{}, executor_of(plan, stage)});
      const std::int64_t frame_bytes = stage.inputs.empty() ? 0 : plan.edges[stage.inputs[0]].stream.frame_bytes();
      yields.push_back({stage.steps.hop(), static_cast<double>(stage.steps.hop() * frame_bytes)});
    }
    Chain& chain = plan.chains[stage.chain];
    chain.stages.push_back(index);
    chain.calls += stage.instance ? 1 : 0;
    chain.quantum *= factor;
    Yield& yield = yields[stage.chain];
    yield.frames = stage.steps.accumulates ? 0 : yield.frames * factor / stage.steps.hop() * stage.steps.produce;
    yield.bytes *= static_cast<double>(factor);
    for (const int output : stage.outputs) {
      yield.bytes = std::max(yield.bytes, static_cast<double>(yield.frames) *
                                              static_cast<double>(plan.edges[output].stream.frame_bytes()));
    }
  }
}

}  // namespace millrace
