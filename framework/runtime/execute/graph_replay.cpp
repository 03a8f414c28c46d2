#include "runtime/execute/graph_replay.hpp"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::int64_t max_graphs = 256;

}  // namespace

/// The number of whole blocks after which the chain is back on the same lane and at the same addresses.
/// 0 if that would take too many graphs.
std::int64_t GraphReplay::find_period() const {
  const Chain& chain = plan_.chains[chain_];
  const PlannedStage& first = first_stage();
  for (std::int64_t period = chain.lanes; period <= max_graphs; period += chain.lanes) {
    const auto is_back = [&](int edge, std::int64_t frames) {
      return memory_.ring(edge).at(period * frames) == memory_.ring(edge).at(0);
    };
    if (std::ranges::all_of(
            first.inputs,
            [&](const StageInput& input) { return is_back(input.edge, chain.block_units * input.steps.hop()); }) &&
        std::ranges::all_of(plan_.tail(chain).outputs,
                            [&](int edge) { return is_back(edge, plan_.edges[edge].block_frames); }))
      return period;
  }
  return 0;
}

std::string GraphReplay::record(const std::function<void(const Task&, Queue&)>& queue_block) {
  if (memory_.is_pinning_refused()) return "its memory is not pinned";
  const std::int64_t period = find_period();
  if (period == 0) return "its blocks do not come back to the same places in the rings";
  const Chain& chain = plan_.chains[chain_];
  const Steps& steps = first_stage().steps();
  try {
    const std::unique_ptr<Queue> queue = memory_.backend(Place::gpu).make_queue();
    for (Task task = blank_task(plan_, chain_); task.sequence < period; ++task.sequence) {
      const std::int64_t position = task.sequence * chain.block_units * steps.hop();
      task.lane = static_cast<int>(task.sequence % chain.lanes);
      std::ranges::fill(task.spans, set_task_ranges(plan_, task, position,
                                                    position - steps.lead + steps.frames_for(chain.block_units), true));
      graphs_.push_back(queue->capture([&] { queue_block(task, *queue); }));
    }
    queue->finish();
    return "";
  } catch (const std::exception& failure) {
    drop();
    return detail::cause_of(failure);
  }
}

/// A stage may launch other kernels for a gap, and a capture may cause a gap, so such a block cannot use a graph.
bool GraphReplay::has_gap_or_capture(const Task& task) const {
  const PlannedStage& stage = first_stage();
  for (std::size_t i = 0; i < stage.inputs.size(); ++i) {
    if (memory_.marks().has_gap_or_capture(stage.inputs[i].edge, stage.input_span(i, task.ranges[0]))) return true;
  }
  // Behind a stage with longer steps, a capture in the last of them holds only from the next block's first frame.
  const std::int64_t first = stage.inputs.empty() ? 0 : stage.input_span(0, task.ranges[0]).first;
  const std::int64_t last_steps = first - plan_.chains[chain_].quantum * stage.steps().hop();
  return first > 0 && memory_.marks().capture_after(stage.inputs[0].edge, last_steps) < first;
}

}  // namespace millrace
