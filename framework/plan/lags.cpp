#include "plan/lags.hpp"

#include <algorithm>

namespace millrace {

void pass_on_lag(const PlannedStage& stage, std::vector<double>& lags) {
  // The sender stated its lag before its own blocks were sized, so this allows for twice as much.
  if (stage.link && stage.inputs.empty())
    lags[stage.outputs[0]] = 2 * (stage.link->sender_lag + static_cast<double>(stage.max_steps));
  if (!stage.is_scheduled() || stage.traits.variable) return;
  // A source may lag by the step that it is making.
  double steps = stage.inputs.empty() ? 1 : 0;
  for (const StageInput& input : stage.inputs) {
    steps = std::max(
        steps, (lags[input.edge] + static_cast<double>(input.steps.window)) / static_cast<double>(input.steps.consume));
  }
  steps += static_cast<double>(stage.max_steps);
  for (const int output : stage.outputs) lags[output] = steps * static_cast<double>(stage.steps().produce);
}

std::vector<double> find_lags(const Plan& plan) {
  std::vector<double> lags(plan.edges.size(), 0);
  for (const PlannedStage& stage : plan.stages) pass_on_lag(stage, lags);
  return lags;
}

double longest_lag(const PlannedStage& stage, const std::vector<double>& lags, std::size_t input) {
  const auto consume = static_cast<double>(stage.inputs[input].steps.consume);
  double longest = 0;
  for (const StageInput& other : stage.inputs)
    longest = std::max(longest, lags[other.edge] * (consume / static_cast<double>(other.steps.consume)));
  return longest;
}

}  // namespace millrace
