// The part of Schedule that sizes a chain's next block, from the input that is there and the room in its output rings.
// This is where back pressure acts, and where a lossy branch drops a block.

#include <algorithm>
#include <utility>

#include "runtime/schedule/schedule.hpp"

namespace millrace {

Schedule::Available Schedule::available(int chain) const {
  const PlannedStage& stage = head(chain);
  Available input;
  if (stage.inputs.empty()) {
    const std::int64_t total = plan_.edges[stage.outputs.at(0)].stream.frames;
    input.end = std::min(total >= 0 ? total : std::int64_t{1} << 62, plan_.chains[chain].limit);
    // A stop is the true end of an endless stream, unless a failure caused it, but it breaks off a finite one.
    const ChainState& state = chains_[chain];
    const std::int64_t given = stage.is_live() ? edges_[stage.outputs[0]].written : state.position;
    if (state.stopping && given < input.end) {
      input.end = given;
      input.broken = total >= 0 || failed_;
    }
    if (state.link != nullptr) input.broken = state.link->is_broken;
    input.closed = true;
  }
  const std::size_t stepped = stage.stepped_inputs().size();
  for (std::size_t i = 0; i < stepped; ++i) {
    const EdgeState& edge = edges_[stage.inputs[i].edge];
    input.end = std::min(input.end, stage.usable_end(i, edge.written));
    input.due = std::min(input.due, stage.usable_end(i, edge.due));
  }
  // A join ends with its shortest input.
  for (std::size_t i = 0; i < stepped; ++i) {
    const EdgeState& edge = edges_[stage.inputs[i].edge];
    if (!edge.closed || stage.usable_end(i, edge.written) != input.end) continue;
    input.closed = true;
    input.broken |= edge.broken;
  }
  if (input.end >= plan_.chains[chain].limit) return {plan_.chains[chain].limit, input.due, true, false, true};
  return input;
}

std::int64_t Schedule::oldest_held(const PlannedStage& head, std::size_t input) const {
  if (head.inputs[input].events) return first_row(head.chain, input);
  const std::int64_t released = chains_[head.chain].released;
  return input == 0 ? released + head.inputs[0].skip : head.first_frame_read(input, released + head.steps().lead);
}

std::int64_t Schedule::room_end(int edge) const {
  std::int64_t oldest = edges_[edge].written;
  for (const auto [reader, input] : plan_.edges[edge].readers) {
    const PlannedStage& stage = plan_.stages[reader];
    if (!chains_[stage.chain].finished) oldest = std::min(oldest, oldest_held(stage, input));
  }
  return oldest + plan_.edges[edge].ring_frames;
}

bool Schedule::size_live_block(int chain, Task& task) const {
  const PlannedStage& source = head(chain);
  task.last = chains_[chain].stopping;
  task.ranges[0] = {};
  task.ranges[0].steps = source.max_steps;
  for (std::size_t i = 0; i < source.outputs.size(); ++i) {
    const int edge = source.outputs[i];
    const std::int64_t first = edges_[edge].written;
    task.spans[i] = {first, std::min(plan_.edges[edge].block_frames, room_end(edge) - first)};
    task.ranges[0].steps = std::min(task.ranges[0].steps, task.spans[i].frames / source.steps().produce);
  }
  return task.ranges[0].steps * source.steps().produce >= std::max<std::int64_t>(source.room, 1);
}

bool Schedule::size_block(int index, Task& task, bool may_force) {
  const Chain& chain = plan_.chains[index];
  const Steps& steps = head(index).steps();
  const bool is_variable = head(index).traits.variable;
  Available input = available(index);
  const std::int64_t position = chains_[index].position;
  // After a part-filled block, a chain gets back in step with its graphs or its batches.
  std::int64_t most = chain.block_units;
  if (chain.is_replayed || chain.is_batched) most -= position / steps.hop() % chain.block_units;
  // The engine cannot tell which input frames a variable output comes from, so such a block stays within one capture.
  if (is_variable && head(index).kind != StageKind::dropper) {
    const std::int64_t first = std::max<std::int64_t>(position - steps.lead, 0) + head(index).inputs[0].skip;
    most = std::min(most, (marks_.capture_after(head(index).inputs[0].edge, first) - first - 1) / steps.hop() + 1);
  }
  const std::int64_t wanted_end = std::min(input.end, position - steps.lead + steps.frames_for(most));
  if (head(index).takes_events()) wait_for_events(index, wanted_end, input, may_force);
  const std::int64_t frames = input.end;
  if (input.closed && !input.broken && !input.is_limited) input.end = steps.reach(frames);
  bool is_due = true;
  std::int64_t units = steps.units(position, input.end);
  // The last block is short of a whole one, which leaves room for a kept tail.
  task.last = input.closed && units < most;
  if (units >= most) {
    units = most;
  } else if (!task.last) {
    units -= units % chain.quantum;
    is_due = steps.units(position, std::min(input.end, input.due)) >= chain.quantum || chains_[index].has_tick_due;
    if (!is_due && task.events.empty()) return false;
    if (!is_due) units = 0;
  }
  const std::int64_t end = task.last ? input.end : position - steps.lead + steps.frames_for(units);
  const bool is_like_graph = chain.is_replayed && units == chain.block_units && end <= frames;
  task.whole_block = is_like_graph ? position / steps.hop() / units : -1;
  if (task.whole_block >= 0 && chains_[index].lane_busy[task.whole_block % chain.lanes] != 0) return false;
  task.release = position + units * steps.hop() - steps.lead;

  if (!task.events.empty()) {
    // With no frames to go, the events of those that wait still must, or they could fill their ring.
    const bool has_news = take_events(task, units > 0 || task.last ? end : wanted_end, may_force && !is_due);
    if (!is_due && !has_news) return false;
  }
  if (task.last && chains_[index].link != nullptr) chains_[index].link->is_broken = input.broken;
  const bool is_whole = !input.broken && (!input.is_limited || head(index).merges());
  const Span given = set_task_ranges(plan_, task, position, end, is_whole, steps.trail > 0 ? frames : INT64_MAX);
  const PlannedStage& stage = tail(index);
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    Span& span = task.spans[i];
    span = given;
    if (is_variable)
      span = {edges_[stage.outputs[i]].written, span.frames + stage.spare_room + (task.last ? steps.produce : 0)};
    const std::int64_t overrun = task.last ? plan_.edges[stage.outputs[i]].overrun_frames : 0;
    if (span.first + span.frames + overrun <= room_end(stage.outputs[i])) continue;
    if (stage.kind != StageKind::dropper) return false;
    span.frames = 0;
  }
  return true;
}

bool Schedule::is_short_of_batch(const Task& task) const {
  const Chain& chain = plan_.chains[task.chain];
  if (!chain.is_batched || task.last) return false;
  const Steps& steps = head(task.chain).steps();
  return (task.release + steps.lead) / steps.hop() % chain.block_units != 0;
}

bool Schedule::will_advance(int chain) {
  if (head(chain).is_live() || plan_.chains[chain].executor == Executor::program) return false;
  ChainState& state = chains_[chain];
  if (state.running > 0) return true;
  Task& task = state.tasks[state.claimed % std::ssize(state.tasks)];
  return !state.closing && !state.paused && size_block(chain, task) && !is_short_of_batch(task);
}

bool Schedule::waits_for_batch(const Task& task) {
  // After a stop, a chain that seems to be at work may have stalled and been left behind.
  if (!is_short_of_batch(task) || is_stopped_ || chains_[task.chain].has_tick_due) return false;
  bool has_more = false;
  bool is_held_back = false;
  int before = task.chain;
  while (!head(before).inputs.empty()) {
    const int edge = head(before).inputs[0].edge;
    before = writer_of(edge);
    has_more = has_more || will_advance(before);
    is_held_back |= is_full(edge);
  }
  if (head(before).is_live() && chains_[task.chain].position < chains_[task.chain].batch_due) return false;
  for (int chain = 0; is_held_back && !has_more && chain < std::ssize(chains_); ++chain) has_more = will_advance(chain);
  return has_more;
}

bool Schedule::release_partial_blocks() {
  bool has_news = std::ranges::any_of(edges_, [](const EdgeState& edge) { return edge.written > edge.due; });
  for (EdgeState& edge : edges_) edge.due = std::max(edge.due, edge.written);
  for (int chain = 0; chain < std::ssize(chains_); ++chain) {
    if (!plan_.chains[chain].is_batched) continue;
    const std::int64_t written = head(chain).usable_end(0, edges_[head(chain).inputs[0].edge].written);
    has_news |= std::exchange(chains_[chain].batch_due, written) < written;
  }
  return has_news;
}

void Schedule::tick() {
  for (int chain = 0; chain < std::ssize(chains_); ++chain) chains_[chain].has_tick_due = head(chain).traits.ticks;
}

}  // namespace millrace
