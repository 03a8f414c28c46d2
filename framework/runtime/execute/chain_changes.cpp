// The part of ChainRunner that makes changes of live parameters within a block. It calls the stage on the frames before
// a change, waits for that work, makes the change, and goes on with the rest. The other stages get the block whole.

#include <algorithm>

#include "runtime/execute/chain_runner.hpp"

namespace millrace {

void ChainRunner::add_gates() {
  for (const StageCall& call : lanes_[0]) {
    std::vector<int> live = call.stage().absorbed;
    live.push_back(chain_.stages[call.first()]);
    std::erase_if(live, [&](int stage) {
      return !plan_.stages[stage].has_instance() || !instances_[stage].has_live_parameter();
    });
    gates_.push_back(live.empty() ? nullptr
                                  : std::make_unique<ChangeGate>(plan_, memory_.marks(), chain_, call.first(), live));
    if (!live.empty()) parts_.resize(static_cast<std::size_t>(chain_.lanes) * chain_.calls);
  }
}

void ChainRunner::expire_graphs() {
  if (!chain_.is_replayed) return;
  // While a graph is recorded, CUDA fails any other thread that synchronises the device.
  plan_.engine.graphs.value_or(!options_.is_embedded) ? graphs_.expire() : graphs_.drop();
}

ChangeGate& ChainRunner::gate_of(int stage) const {
  return **std::ranges::find_if(gates_, [&](const auto& gate) { return gate && gate->has_stage(stage); });
}

std::int64_t ChainRunner::pending_changes() const {
  std::int64_t count = 0;
  for (const auto& gate : gates_) count += gate ? gate->pending() : 0;
  return count;
}

bool ChainRunner::has_change_due(const Task& task) {
  return !parts_.empty() && std::ranges::any_of(gates_, [&](const auto& gate) {
    if (!gate || gate->pending() == 0) return false;
    gate->arrive(task);
    return gate->next_due(task).has_value();
  });
}

/// The part of the block from one position of the called stage up to another, or else to its end.
Task& ChainRunner::cut_part(const Task& task, int index, std::int64_t position, std::optional<std::int64_t> until) {
  const StageCall& call = lanes_[task.lane][index];
  const Steps& steps = call.stage().steps();
  Task& part = parts_[static_cast<std::size_t>(task.lane) * chain_.calls + index] = task;
  part.last = task.last && !until;
  part.is_cut_short = until.has_value();
  // Events beside samples all come with the first part.
  for (EventBlock& events : part.events) {
    if (position > task.ranges[call.first()].in_first + steps.lead)
      events.rows = {events.rows.first + events.rows.frames, 0};
  }
  std::int64_t end = until ? position - steps.lead + steps.frames_for((*until - position) / steps.hop()) : 0;
  for (std::size_t place = call.first(); place <= call.last(); ++place) {
    const Steps& own = plan_.stages[chain_.stages[place]].steps();
    BlockRange& range = part.ranges[place];
    if (until) {
      range = own.range(position, end, false, true, own.trail > 0 ? range.in_first + range.in_frames : INT64_MAX);
    } else {
      // The rest keeps the block's tail, whatever the schedule has made of that.
      const std::int64_t steps_done = position / own.consume - (range.in_first + own.lead) / own.consume;
      range.in_frames = std::max<std::int64_t>(0, range.in_first + range.in_frames - (position - own.lead));
      range.in_first = position - own.lead;
      range.steps -= steps_done;
      range.out_first += steps_done * own.produce;
      range.out_frames -= steps_done * own.produce;
    }
    position = range.out_first;
    end = position + range.out_frames;
  }
  return part;
}

void ChainRunner::make_change(Task& task, const ChangeGate::Due& due) {
  const TimedChange& change = due.change;
  if (due.awaited && !due.awaited->take(AwaitedChange::State::making)) return;
  const auto answer = [&](std::exception_ptr refusal) {
    if (!due.awaited) return;
    due.awaited->refusal = std::move(refusal);
    due.awaited->state = AwaitedChange::State::answered;
  };
  try {
    values_.record(change.stage, change.value, due.frame, values_.change(change.stage, change.value, due.frame));
    expire_graphs();
  } catch (const ConfigError& refusal) {
    if (due.awaited) return answer(std::current_exception());
    const std::string reason = text(refusal.what(), "; so ", change.value.key, " cannot change at frame ", due.frame);
    if (!change.is_scheduled) return values_.count_refusal(change.stage, reason);
    task.error = ConfigError(change.value.where, reason).what();
    throw;
  } catch (const std::exception&) {
    answer(std::current_exception());
    throw;
  }
  due.awaited ? answer(nullptr) : values_.announce(change.stage, change.value, due.frame);
}

/// Returns false if the block has none to make. Otherwise it has done what prepare_call does, for the last part.
bool ChainRunner::make_changes(Task& task, int index, Queue& queue) {
  ChangeGate& gate = *gates_[index];
  StageCall& call = lanes_[task.lane][index];
  const PlannedStage& stage = call.stage();
  std::optional<ChangeGate::Due> due = gate.next_due(task);
  const auto make_due = [&] {
    // After a failure it stays, since this block and all later ones do no more work.
    if (failure_.covers(task.sequence)) return due.reset();
    make_change(task, *due);
    gate.remove(*due);
    due = gate.next_due(task);
  };
  if (stage.is_live()) {
    while (due) make_due();
    shorten_room(task, gate.frames_to_next(task));
    return false;
  }
  if (!due) return false;

  const Clock::time_point began = Clock::now();
  call.bind(task);
  timer_.record_boundary(task.lane, index, queue);
  poison_outputs(call, nullptr);
  poison_outputs(call, &queue);
  for (Queue* earlier : queues_in_flight_) {
    if (earlier != nullptr && earlier != &queue) earlier->finish();
  }
  std::vector<Span> rooms = task.spans;
  const auto prepare_part = [&](std::int64_t position, std::optional<std::int64_t> until) {
    Task& part = cut_part(task, index, position, until);
    part.spans = rooms;
    const bool is_needed = call.bind_part(task, part);
    if (is_needed && stage.traits.prepares) launch(task, index, call.prepare, queue);
    return is_needed;
  };
  const auto finish_part = [&] {
    launch(task, index, call.process, queue);
    queue.finish();
    for (std::size_t i = 0; stage.traits.variable && i < rooms.size(); ++i) {
      const std::int64_t produced = *call.block().outputs[i]->produced;
      if (produced < 0 || produced > rooms[i].frames)
        fail("it says it produced ", produced, " frames, with room for ", rooms[i].frames);
      rooms[i] = {rooms[i].first + produced, rooms[i].frames - produced};
    }
  };
  std::int64_t position = task.ranges[call.first()].in_first + stage.steps().lead;
  for (; due; make_due()) {
    if (due->cut <= position) continue;
    if (prepare_part(position, due->cut)) finish_part();
    position = due->cut;
  }
  const double earlier_s = seconds_between(began, Clock::now());
  call.has_work = prepare_part(position, std::nullopt);
  if (stage.traits.variable) {
    finish_part();
    call.has_work = false;
    for (std::size_t i = 0; i < rooms.size(); ++i)
      *call.block().outputs[i]->produced = rooms[i].first - task.spans[i].first;
  }
  call.times.prepare = {began, earlier_s + call.times.prepare.seconds};
  return true;
}

/// Lets a live source give no more than `frames`, unless it needs more room than that.
void ChainRunner::shorten_room(Task& task, std::int64_t frames) const {
  const PlannedStage& source = plan_.head(chain_);
  if (frames < source.room) return;
  task.ranges[0].steps = std::min(task.ranges[0].steps, frames / source.steps().produce);
  for (Span& span : task.spans) span.frames = std::min(span.frames, frames);
}

}  // namespace millrace
