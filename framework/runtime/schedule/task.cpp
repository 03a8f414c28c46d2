#include "runtime/schedule/task.hpp"

namespace millrace {

std::string name_stages(const Plan& plan, const std::vector<int>& stages) {
  Strings names;
  for (const int stage : stages) names.push_back("'" + plan.stages[stage].name + "'");
  return (names.size() > 1 ? "one of stages " : "stage ") + join(names);
}

Task blank_task(const Plan& plan, int chain) {
  const std::vector<int>& stages = plan.chains[chain].stages;
  Task task;
  task.chain = chain;
  task.ranges.resize(stages.size());
  task.busy_s.resize(stages.size());
  task.spans.resize(plan.stages[stages.back()].outputs.size());
  task.progress.resize(task.spans.size());
  const std::vector<StageInput>& inputs = plan.stages[stages.front()].inputs;
  if (std::ranges::any_of(inputs, [&](const StageInput& input) { return plan.is_events(input); }))
    task.events.resize(inputs.size());
  return task;
}

Span set_task_ranges(const Plan& plan, Task& task, std::int64_t position, std::int64_t end, bool whole,
                     std::int64_t frames) {
  const std::vector<int>& stages = plan.chains[task.chain].stages;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    task.ranges[i] = plan.stages[stages[i]].steps().range(position, end, task.last, whole, i == 0 ? frames : INT64_MAX);
    position = task.ranges[i].out_first;
    end = position + task.ranges[i].out_frames;
  }
  return {position, end - position};
}

}  // namespace millrace
