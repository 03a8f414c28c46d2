#include "runtime/schedule/schedule.hpp"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

// Lanes may run this many tasks each ahead of one that is slow to end.
constexpr int tasks_per_lane = 4;
// The supervisor cannot hurry blocks more often than this; below it, they never wait.
constexpr double min_latency_s = 0.004;

}  // namespace

Schedule::Schedule(const Plan& plan, const Marks& marks)
    : plan_(plan),
      marks_(marks),
      edges_(plan.edges.size()),
      executors_{{{}, 0, plan.engine.threads}, {{}, 0, plan.engine.streams}},
      flows_(plan.stages.size()),
      unfinished_(static_cast<int>(plan.chains.size())),
      serial_(plan.engine.streams == 1 && plan.engine.threads == 1) {
  for (int index = 0; index < unfinished_; ++index) {
    const Chain& chain = plan.chains[index];
    ChainState& state = chains_.emplace_back();
    state.tasks.resize(head(index).steps.variable ? 1 : tasks_per_lane * chain.lanes, blank_task(plan, index));
    state.lane_busy.resize(chain.lanes);
    state.position = head(index).first;
    state.released = state.position - head(index).steps.lead;
    for (const int stage : chain.stages) {
      flows_[stage].frames_in = plan.stages[stage].first;
      for (const int output : plan.stages[stage].outputs) edges_[output].written = plan.edges[output].first;
    }
    if (tail(index).outputs.empty()) delays_[chain.stages.back()] = {};
    if (chain.executor == Executor::program) continue;
    state.executor = chain.executor == Executor::gpu ? gpu : workers;
    if (chain.executor == Executor::own_thread) {
      state.executor = executors();
      executors_.emplace_back();
    }
    executors_[state.executor].chains.push_back(index);
    for (const int output : head(index).outputs) {
      const bool trickles = head(index).is_live() && plan.engine.latency_s >= min_latency_s;
      if (trickles || plan.edges[output].pieces > 1) edges_[output].due = 0;
    }
  }
}

bool Schedule::admits(int executor) const {
  if (serial_ && executor <= gpu) return executors_[workers].running + executors_[gpu].running == 0;
  return executors_[executor].running < executors_[executor].limit;
}

Schedule::Supply Schedule::supply(int chain) const {
  const PlannedStage& stage = head(chain);
  Supply supply;
  if (stage.inputs.empty()) {
    const std::int64_t total = plan_.edges[stage.outputs.at(0)].stream.frames;
    supply.end = std::min(total >= 0 ? total : std::int64_t{1} << 62, plan_.chains[chain].limit);
    // A stop is the true end of an endless stream, unless a failure caused it, but it breaks off a finite one.
    const ChainState& state = chains_[chain];
    const std::int64_t given = stage.is_live() ? edges_[stage.outputs[0]].written : state.position;
    if (state.stopping && given < supply.end) {
      supply.end = given;
      supply.broken = total >= 0 || failed_;
    }
    if (stage.link) supply.broken = stage.link->is_broken;
    supply.closed = true;
  }
  for (const int input : stage.inputs) {
    supply.end = std::min(supply.end, edges_[input].written);
    supply.due = std::min(supply.due, edges_[input].due);
  }
  for (const int input : stage.inputs) {
    if (!edges_[input].closed || edges_[input].written != supply.end) continue;
    supply.closed = true;
    supply.broken |= edges_[input].broken;
  }
  if (supply.end >= plan_.chains[chain].limit) return {plan_.chains[chain].limit, supply.due, true, false, true};
  return supply;
}

std::int64_t Schedule::room_end(int edge) const {
  std::int64_t oldest = edges_[edge].written;
  for (const int reader : plan_.edges[edge].consumers) {
    const ChainState& state = chains_[plan_.stages[reader].chain];
    if (!state.finished) oldest = std::min(oldest, state.released);
  }
  return oldest + plan_.edges[edge].ring_frames;
}

bool Schedule::offer_room(int chain, Task& task) const {
  const PlannedStage& source = head(chain);
  task.last = chains_[chain].stopping;
  task.cuts[0] = {};
  task.cuts[0].steps = source.max_steps;
  for (std::size_t i = 0; i < source.outputs.size(); ++i) {
    const int edge = source.outputs[i];
    const std::int64_t first = edges_[edge].written;
    task.spans[i] = {first, std::min(plan_.edges[edge].block_frames, room_end(edge) - first)};
    task.cuts[0].steps = std::min(task.cuts[0].steps, task.spans[i].frames / source.steps.produce);
  }
  return task.cuts[0].steps * source.steps.produce >= std::max<std::int64_t>(source.room, 1);
}

bool Schedule::cut_block(int index, Task& task) const {
  const Chain& chain = plan_.chains[index];
  const Steps& steps = head(index).steps;
  const Supply input = supply(index);
  const std::int64_t position = chains_[index].position;
  // After a part-filled block, a replayed chain gets back in step with its graphs.
  std::int64_t most = chain.block_units - (chain.is_replayed ? position / steps.hop() % chain.block_units : 0);
  // Nobody can tell which frames of a variable output come from which of the input, so a block keeps to one capture.
  if (steps.variable && !head(index).spills) {
    const std::int64_t first = std::max<std::int64_t>(position - steps.lead, 0);
    most = std::min(most, (marks_.capture_after(head(index).inputs[0], first) - first - 1) / steps.hop() + 1);
  }
  std::int64_t units = steps.units(position, input.end);
  // The last block is short of a whole one, which leaves room for a kept tail.
  task.last = input.closed && units < most;
  if (units >= most) {
    units = most;
  } else if (!task.last) {
    units -= units % chain.quantum;
    if (steps.units(position, std::min(input.end, input.due)) < chain.quantum && !chains_[index].is_owed_tick)
      return false;
  }
  task.steady = chain.is_replayed && units == chain.block_units ? position / steps.hop() / units : -1;
  if (task.steady >= 0 && chains_[index].lane_busy[task.steady % chain.lanes] != 0) return false;
  task.release = position + units * steps.hop() - steps.lead;

  const std::int64_t end = task.last ? input.end : position - steps.lead + steps.frames_for(units);
  if (head(index).link && task.last) head(index).link->is_broken = input.broken;
  const Span given = cut_task(plan_, task, position, end, !input.broken && (!input.is_limited || head(index).merges()));
  const PlannedStage& stage = tail(index);
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    Span& span = task.spans[i];
    span = given;
    if (steps.variable) span = {edges_[stage.outputs[i]].written, span.frames + (task.last ? steps.produce : 0)};
    if (span.first + span.frames <= room_end(stage.outputs[i])) continue;
    if (!stage.spills) return false;
    span.frames = 0;
  }
  return true;
}

Task* Schedule::prepare(int chain) {
  ChainState& state = chains_[chain];
  const auto depth = std::ssize(state.tasks);
  if (state.closing || state.paused || state.running == std::ssize(state.lane_busy) ||
      state.claimed - state.retired == depth)
    return nullptr;
  Task& task = state.tasks[state.claimed % depth];
  if (!head(chain).is_live()) return cut_block(chain, task) ? &task : nullptr;
  const bool has_room = offer_room(chain, task);
  state.held_up |= !has_room;
  return has_room ? &task : nullptr;
}

bool Schedule::ready(int executor) {
  return admits(executor) &&
         std::ranges::any_of(executors_[executor].chains, [&](int chain) { return prepare(chain) != nullptr; });
}

Task* Schedule::claim(int executor, int previous, int lane) {
  if (!admits(executor)) return nullptr;
  const std::vector<int>& chains = executors_[executor].chains;
  const auto first = static_cast<std::size_t>(std::ranges::upper_bound(chains, previous) - chains.begin());
  for (std::size_t i = 0; i < chains.size(); ++i) {
    Task* task = prepare(chains[(first + i) % chains.size()]);
    if (task == nullptr) continue;
    ChainState& state = chains_[task->chain];
    if (task->steady >= 0) lane = static_cast<int>(task->steady % std::ssize(state.lane_busy));
    // A thread's second lane lies as far on as there are threads.
    for (int next = lane + executors_[executor].limit;
         lane >= std::ssize(state.lane_busy) || state.lane_busy[lane] != 0;)
      lane = next++ % static_cast<int>(state.lane_busy.size());
    state.lane_busy[lane] = 1;
    state.position = task->release + head(task->chain).steps.lead;
    state.closing = task->last;
    state.is_owed_tick = false;
    if (head(task->chain).inputs.empty()) task->claimed = Clock::now();
    ++state.running;
    ++executors_[executor].running;
    task->held_up = std::exchange(state.held_up, false);
    task->lane = lane;
    task->sequence = state.claimed++;
    task->ended = task->failed = task->done = false;
    task->error.clear();
    return task;
  }
  return nullptr;
}

void Schedule::complete(Task& task) {
  ChainState& state = chains_[task.chain];
  task.done = true;
  state.lane_busy[task.lane] = 0;
  --state.running;
  --executors_[state.executor].running;
  state.closing |= task.failed || task.ended;
  if (task.failed) fail();
  for (; state.retired < state.claimed; ++state.retired) {
    const Task& oldest = state.tasks[state.retired % std::ssize(state.tasks)];
    if (!oldest.done) return;
    // What follows a failed block is not passed on, so that every output is a prefix of the right one.
    state.failed |= oldest.failed;
    if (!state.failed) retire(oldest);
  }
  if (state.closing && !state.finished) finish(task.chain);
}

void Schedule::park(const Task& task, bool is_parked) {
  ChainState& state = chains_[task.chain];
  state.parked += is_parked ? 1 : -1;
  executors_[state.executor].running -= is_parked ? 1 : -1;
}

void Schedule::retire(const Task& task) {
  const std::vector<int>& stages = plan_.chains[task.chain].stages;
  chains_[task.chain].released = task.release;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Cut& cut = task.cuts[i];
    Flow& flow = flows_[stages[i]];
    flow.frames_in = cut.taken;
    flow.leftover = cut.leftover;
    flow.replayed += task.is_replayed ? 1 : 0;
    flow.busy_s += task.busy_s[i];
    flow.waited_s += task.waited_s;
    if (plan_.stages[stages[i]].spills) flow.spilled += cut.in_frames - task.spans[0].frames;
    const std::vector<int>& outputs = plan_.stages[stages[i]].outputs;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const Span span = i + 1 < stages.size() ? Span{cut.out_first, cut.out_frames} : task.spans[k];
      edges_[outputs[k]].written = span.first + span.frames;
    }
  }
  const PlannedStage& first = head(task.chain);
  const Cut& cut = task.cuts[0];
  if (tail(task.chain).outputs.empty() && task.cuts.back().in_frames == 0) return;
  const std::int64_t needed = std::min(cut.in_frames, first.steps.frames_for(plan_.chains[task.chain].quantum));
  pass_on_origin(task.chain, cut.in_first + needed - 1, first.is_live() ? Clock::now() : task.claimed);
}

/// A block dates from when its first result could have been made: from that input frame, or when a source read it.
void Schedule::pass_on_origin(int chain, std::int64_t frame, Clock::time_point read) {
  Clock::time_point origin = read;
  for (const int input : head(chain).inputs) origin = std::max(origin, edges_[input].origins.of(frame));
  for (const int output : tail(chain).outputs)
    edges_[output].origins.stamp(written(output), origin, room_end(output) - plan_.edges[output].ring_frames);
  if (tail(chain).outputs.empty() && origin != Clock::time_point())
    delays_.at(plan_.chains[chain].stages.back()).add(std::chrono::duration<double>(Clock::now() - origin).count());
}

void Schedule::finish(int chain) {
  ChainState& state = chains_[chain];
  const bool broken = state.failed || state.is_cut_off || supply(chain).broken;
  state.finished = true;
  --unfinished_;
  for (const int output : tail(chain).outputs) {
    edges_[output].closed = true;
    edges_[output].broken = broken;
  }
  stop_unwanted_sources();
}

/// A stage with two inputs ends with the shorter one. If the other has no end, it would run for ever.
void Schedule::stop_unwanted_sources() {
  for (int chain = static_cast<int>(chains_.size()) - 1; chain >= 0; --chain) {
    bool& is_wanted = chains_[chain].is_wanted;
    is_wanted = !chains_[chain].finished && tail(chain).outputs.empty();
    if (chains_[chain].finished) continue;
    for (const int output : tail(chain).outputs) {
      for (const int reader : plan_.edges[output].consumers) is_wanted |= chains_[plan_.stages[reader].chain].is_wanted;
    }
    const PlannedStage& stage = head(chain);
    // A finite file is read to its end, so that what is left over is counted exactly.
    const bool open_ended =
        stage.is_live() || (stage.inputs.empty() && plan_.edges[stage.outputs.at(0)].stream.frames < 0);
    if (!is_wanted && open_ended) chains_[chain].stopping = true;
  }
}

std::int64_t Schedule::position(int index) const {
  const PlannedStage& stage = plan_.stages[index];
  return stage.inputs.empty() ? written(stage.outputs.at(0)) : flows_[index].frames_in;
}

std::int64_t Schedule::on_offer(int chain, std::int64_t first) const {
  const PlannedStage& stage = head(chain);
  return (stage.inputs.empty() ? room_end(stage.outputs[0]) : written(stage.inputs[0])) - first;
}

void Schedule::advance(int chain, std::int64_t end) {
  const std::int64_t first = std::exchange(chains_[chain].released, end);
  for (const int output : head(chain).outputs) edges_[output].written = end;
  if (end > first) pass_on_origin(chain, first, head(chain).inputs.empty() ? Clock::now() : Clock::time_point());
}

void Schedule::close(int chain, bool failed) {
  chains_[chain].failed = failed;
  if (failed) fail();
  finish(chain);
}

bool Schedule::cut_off(int chain) {
  chains_[chain].is_cut_off = true;
  const int writer = plan_.stages[plan_.edges[head(chain).inputs[0]].producer].chain;
  for (const int output : tail(writer).outputs) {
    for (const int reader : plan_.edges[output].consumers) {
      const ChainState& other = chains_[plan_.stages[reader].chain];
      if (!other.finished && !(other.is_cut_off && plan_.stages[reader].lends)) return false;
    }
  }
  ChainState& state = chains_[writer];
  if (state.finished || state.closing || state.is_cut_off) return false;
  state.is_cut_off = true;
  if (head(writer).inputs.empty()) state.stopping = has_cut_off_source_ = true;
  state.closing = !head(writer).lends;
  if (state.closing && state.running == 0) finish(writer);
  return true;
}

void Schedule::stop() {
  is_stopped_ = true;
  // What another rank has given drains too, so a link ends when that rank ends it.
  for (int chain = 0; chain < std::ssize(chains_); ++chain)
    chains_[chain].stopping |= head(chain).inputs.empty() && !head(chain).link;
}

void Schedule::fail() {
  failed_ = true;
  stop();
}

void Schedule::tick() {
  for (int chain = 0; chain < std::ssize(chains_); ++chain) chains_[chain].is_owed_tick = head(chain).steps.ticks;
}

bool Schedule::hurry() {
  const bool has_news = std::ranges::any_of(edges_, [](const EdgeState& edge) { return edge.written > edge.due; });
  for (EdgeState& edge : edges_) edge.due = std::max(edge.due, edge.written);
  return has_news;
}

void Schedule::abandon() {
  for (ChainState& state : chains_) {
    if (!state.finished) state.closing = state.failed = state.finished = true;
  }
  unfinished_ = 0;
}

bool Schedule::waits_only_for(const std::vector<int>& stalled) {
  for (int executor = 0; executor < executors(); ++executor) {
    int held = 0;
    for (const int chain : stalled)
      held += chains_[chain].executor == executor ? chains_[chain].running - chains_[chain].parked : 0;
    if (executor == gpu && held > 0) continue;
    if (executors_[executor].running > held) return false;
    for (const int chain : executors_[executor].chains) {
      if (!admits(executor) || std::ranges::count(stalled, chain) > 0) continue;
      if (chains_[chain].parked > 0 || prepare(chain) != nullptr) return false;
    }
  }
  return true;
}

bool Schedule::stuck() {
  if (!waits_only_for({})) return false;
  for (int chain = 0; chain < std::ssize(chains_); ++chain) {
    const ChainState& state = chains_[chain];
    if (!state.finished && (state.paused || (head(chain).lends && on_offer(chain, state.released) > 0))) return false;
  }
  return !finished();
}

std::int64_t Schedule::passed(int edge) const {
  std::int64_t oldest = edges_[edge].written;
  for (const int reader : plan_.edges[edge].consumers) {
    const PlannedStage& stage = plan_.stages[reader];
    if (!chains_[stage.chain].finished) oldest = std::min(oldest, flows_[reader].frames_in - stage.steps.lead);
  }
  return oldest;
}

Standing Schedule::standing(int chain) const {
  const ChainState& state = chains_[chain];
  Standing standing{state.running, state.retired, state.stopping, state.finished};
  for (const int input : head(chain).inputs) {
    const auto held = static_cast<double>(state.finished ? 0 : written(input) - state.released);
    standing.ring_fill = std::max(standing.ring_fill, held / static_cast<double>(plan_.edges[input].ring_frames));
  }
  return standing;
}

Flow Schedule::flow(int index) const {
  const PlannedStage& stage = plan_.stages[index];
  Flow flow = flows_[index];
  const std::int64_t first =
      stage.is_scheduled() || stage.inputs.empty() ? stage.first : plan_.edges[stage.inputs[0]].first;
  const std::int64_t taken = std::max(first, stage.is_scheduled() ? flow.frames_in : written(stage.inputs[0]));
  // Once a chain has ended, whatever else reaches it is counted as arrived and not passed on.
  const bool ended = stage.is_scheduled() && chains_[stage.chain].finished;
  const bool is_head = stage.is_scheduled() && &head(stage.chain) == &stage;
  flow.frames_in = 0;
  for (std::size_t i = 0; i < stage.inputs.size(); ++i) {
    const std::int64_t limit = is_head ? plan_.chains[stage.chain].limit : no_limit;
    const std::int64_t arrived = ended ? std::max(taken, std::min(written(stage.inputs[i]), limit)) : taken;
    flow.frames_in = std::max(flow.frames_in, arrived - first);
    flow.bytes_in += (arrived - first) * plan_.edges[stage.given[i]].stream.frame_bytes();
    if (!ended) continue;
    std::int64_t& unused =
        stage.lends || stage.link || chains_[stage.chain].is_cut_off ? flow.unclaimed : flow.leftover;
    (chains_[stage.chain].failed ? flow.dropped : unused) += arrived - taken;
  }
  // What is left at the end of a range is the next rank's.
  const bool is_at_limit = stage.is_scheduled() && flows_[plan_.chains[stage.chain].stages.front()].frames_in >=
                                                       plan_.chains[stage.chain].limit;
  const bool has_next = stage.is_split && plan_.seat.rank + 1 < plan_.seat.ranks;
  flow.leftover = has_next && (is_at_limit || !is_stopped_) ? 0 : std::min(flow.leftover, flow.frames_in);
  return flow;
}

}  // namespace millrace
