#include "runtime/chain_runner.hpp"

#include <ctime>
#include <utility>

namespace millrace {
namespace {

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

ChainRunner::ChainRunner(const Plan& plan, int chain, Storage& storage, bool poison)
    : plan_(plan),
      chain_(plan.chains[chain]),
      storage_(storage),
      place_(chain_.executor == Executor::gpu ? Place::gpu : Place::cpu),
      poison_(poison) {
  for (int lane = 0; lane < chain_.lanes; ++lane) add_lane(storage);
  for (const int stage : chain_.stages) {
    std::unique_ptr<Turn>& turn = turns_.emplace_back();
    if (plan.stages[stage].steps.stateless || chain_.lanes == 1) continue;
    turn = std::make_unique<Turn>();
    turn->previous = storage.backend(place_).make_event(false);
  }
  if (place_ == Place::gpu)
    timer_.emplace(storage.backend(place_), static_cast<int>(chain_.stages.size()), chain_.lanes);
}

void ChainRunner::add_lane(Storage& storage) {
  std::vector<std::byte*> buffers(chain_.buffers());
  for (std::byte*& buffer : buffers) buffer = storage.allocate(place_, chain_.buffer_bytes);
  std::vector<Call>& calls = lanes_.emplace_back(chain_.stages.size());
  for (std::size_t index = 0; index < calls.size(); ++index) {
    Call& call = calls[index];
    const PlannedStage& stage = plan_.stages[chain_.stages[index]];
    call.runner = this;
    call.stage = &stage;
    // A port on a ring gets its address with each block.
    const auto add_port = [&](int edge_index, std::size_t writer) -> mr_port& {
      const Edge& edge = plan_.edges[edge_index];
      const std::uint32_t code = edge.place == Place::gpu ? plan_.target.gpu_code : std::uint32_t{MR_CPU};
      void* data = edge.ring_frames == 0 ? buffers[writer % 2] : nullptr;
      return call.ports.emplace_back(
          mr_port{MR_PORT_SIZE, code, data, 0, 0, edge.stream.frame_bytes(), nullptr, nullptr, 0});
    };
    for (const int input : stage.inputs) add_port(input, index - 1);
    for (const int output : stage.outputs) {
      mr_port& port = add_port(output, index);
      if (!stage.steps.variable) continue;
      port.produced =
          reinterpret_cast<std::int64_t*>(storage.allocate(place_ == Place::gpu ? Space::pinned : Space::host, 8));
    }
    for (const mr_port& port : call.ports) call.pointers.push_back(&port);
    call.marks.resize(stage.inputs.size());
    call.block.size = MR_BLOCK_SIZE;
    call.block.lane = lanes_.size() - 1;
    call.block.input_count = stage.inputs.size();
    call.block.output_count = stage.outputs.size();
    call.block.inputs = call.pointers.data();
    call.block.outputs = call.pointers.data() + stage.inputs.size();
    if (stage.scratch_bytes() > 0) call.block.scratch = storage.allocate(place_, stage.scratch_bytes());
  }
}

void ChainRunner::Call::run(void* stream) noexcept {
  if (runner->first_failed_.load() <= sequence) return;
  // A live source mostly waits, so only the time that it spends on a core counts as busy.
  const bool live = stage->is_live();
  const double cpu_began = live ? seconds(CLOCK_THREAD_CPUTIME_ID) : 0;
  const double began = seconds(CLOCK_MONOTONIC);
  try {
    block.stream = stream;
    ended = stage->instance->process(block);
    if (ended && !live) fail("the plugin ended its stream, which only a source that is not stateless may do");
  } catch (const std::exception& failure) {
    error = failure.what();
    runner->fail_from(sequence);
  }
  const double elapsed = seconds(CLOCK_MONOTONIC) - began;
  busy_s = live ? std::min(elapsed, seconds(CLOCK_THREAD_CPUTIME_ID) - cpu_began) : elapsed;
  waited_s = elapsed - busy_s;
}

void ChainRunner::fail_from(std::int64_t sequence) {
  for (std::int64_t known = first_failed_; sequence < known && !first_failed_.compare_exchange_weak(known, sequence);) {
  }
}

void ChainRunner::blame_chain(Task& task, const std::string& reason) {
  fail_from(task.sequence);
  task.failed = true;
  if (!task.error.empty()) return;
  Words names;
  for (const int stage : chain_.stages) names.push_back("'" + plan_.stages[stage].name + "'");
  task.error = text(names.size() > 1 ? "one of stages " : "stage ", join(names), ": ", reason);
}

/// Points a call at the task's frames. False if there is nothing in them for the stage to do.
bool ChainRunner::aim(Call& call, const Task& task, std::size_t index) const {
  const PlannedStage& stage = *call.stage;
  const Cut& cut = task.cuts[index];
  const auto point = [&](mr_port& port, int edge, Span span) {
    port.position = span.first;
    port.frames = span.frames;
    if (plan_.edges[edge].ring_frames > 0) port.data = storage_.ring(edge).at(span.first);
    if (port.produced != nullptr) *port.produced = 0;
  };
  mr_port* port = call.ports.data();
  for (std::size_t i = 0; i < stage.inputs.size(); ++i, ++port) {
    point(*port, stage.inputs[i], {cut.in_first, cut.in_frames});
    auto& [marks, pointers] = call.marks[i];
    storage_.marks().find(stage.inputs[i], {cut.in_first, cut.in_frames}, marks);
    pointers.clear();
    for (const mr_mark& mark : marks) pointers.push_back(&mark);
    port->marks = pointers.data();
    port->mark_count = std::ssize(pointers);
  }
  if (stage.spills && cut.in_frames > 0)
    storage_.marks().pass(stage, {cut.in_first, cut.in_frames}, task.spans[0].first, task.spans[0].frames > 0);
  for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
    point(*port++, stage.outputs[i], stage.steps.variable ? task.spans[i] : Span{cut.out_first, cut.out_frames});
  }
  call.block.steps = cut.steps;
  call.block.last = task.last && stage.steps.variable ? 1 : 0;
  call.block.held_up = task.held_up ? 1 : 0;
  call.sequence = task.sequence;
  call.busy_s = call.waited_s = 0;
  call.ended = false;
  return cut.steps > 0 || cut.in_frames > 0 || stage.steps.variable;
}

void ChainRunner::settle_rings(const Task& task, const Call& call, Queue& queue) const {
  for (std::size_t i = 0; i < task.spans.size(); ++i) {
    const Span span = task.spans[i];
    const std::int64_t* produced = call.block.outputs[i]->produced;
    // A count that a kernel stores is not known yet, so all of its room is settled.
    const std::int64_t written =
        produced != nullptr && place_ == Place::cpu ? std::clamp<std::int64_t>(*produced, 0, span.frames) : span.frames;
    storage_.ring(call.stage->outputs[i])
        .settle(span.first, written, span.frames,
                [&](void* to, const void* from, std::int64_t bytes) { queue.copy(to, from, bytes); });
  }
}

void ChainRunner::issue_stage(Task& task, std::size_t index, Queue& queue) {
  Call& call = lanes_[task.lane][index];
  const bool has_work = aim(call, task, index);
  Turn* turn = turns_[index].get();
  if (timer_) timer_->mark(task, static_cast<int>(index), queue);
  if (has_work) {
    for (std::size_t i = 0; poison_ && !call.stage->is_live() && i < call.stage->outputs.size(); ++i) {
      const mr_port& port = *call.block.outputs[i];
      Backend& owner = storage_.backend(plan_.edges[call.stage->outputs[i]].place);
      // Host memory is filled by the host even on a GPU lane: nothing on the queue uses it yet.
      (&owner == &storage_.backend(place_) ? queue : *owner.make_queue())
          .fill(port.data, 0xff, port.frames * port.frame_bytes);
    }
    if (turn != nullptr) queue.wait(*turn->previous);
    queue.launch(call);
    if (turn != nullptr) queue.record(*turn->previous);
  }
  if (index + 1 < chain_.stages.size()) return;
  settle_rings(task, call, queue);
  if (timer_) timer_->mark(task, static_cast<int>(index) + 1, queue);
}

void ChainRunner::issue(Task& task, Queue& queue) {
  // Even a failed task takes and passes each turn, or the tasks behind it would wait for ever.
  for (std::size_t index = 0; index < chain_.stages.size(); ++index) {
    Turn* turn = turns_[index].get();
    if (turn != nullptr) {
      std::unique_lock lock(turn->mutex);
      turn->passed.wait(lock, [&] { return turn->next == task.sequence; });
    }
    try {
      issue_stage(task, index, queue);
    } catch (const std::exception& failure) {
      blame_chain(task, failure.what());
    }
    if (turn != nullptr) {
      const std::scoped_lock lock(turn->mutex);
      ++turn->next;
      turn->passed.notify_all();
    }
  }
}

void ChainRunner::collect(Task& task) {
  std::vector<Call>& calls = lanes_[task.lane];
  Call& tail = calls.back();
  for (std::size_t i = 0; tail.stage->steps.variable && i < task.spans.size(); ++i) {
    const std::int64_t produced = *tail.block.outputs[i]->produced;
    if (produced < 0 || produced > task.spans[i].frames) {
      blame_chain(task, text("it says it produced ", produced, " frames, with room for ", task.spans[i].frames));
    }
    task.spans[i].frames = produced;
  }
  task.ended = tail.ended;
  task.waited_s = tail.waited_s;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    task.busy_s[i] = calls[i].busy_s;
    if (const auto error = std::exchange(calls[i].error, std::nullopt))
      task.error = text("stage '", calls[i].stage->name, "': ", *error);
  }
  task.failed = first_failed_.load() <= task.sequence;
  try {
    if (timer_ && !task.failed) timer_->charge(task);
  } catch (const std::exception& failure) {
    blame_chain(task, failure.what());
  }
}

}  // namespace millrace
