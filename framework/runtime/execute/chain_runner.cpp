#include "runtime/execute/chain_runner.hpp"

#include <utility>

#include "runtime/execute/spin.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_graphs = 256;
/// About what it costs to take up another block, whose lane is not in cache.
constexpr std::chrono::microseconds turn_patience{10};

}  // namespace

ChainRunner::ChainRunner(const Plan& plan, int chain, RunMemory& storage, const RunOptions& options,
                         std::function<void()> on_turn)
    : plan_(plan),
      index_(chain),
      chain_(plan.chains[chain]),
      storage_(storage),
      options_(options),
      on_turn_(std::move(on_turn)),
      place_(chain_.executor == Executor::gpu ? Place::gpu : Place::cpu) {
  for (int lane = 0; lane < chain_.lanes; ++lane) add_lane();
  for (const int index : chain_.stages) {
    if (plan.stages[index].instance) turns_.emplace_back();
    if (plan.stages[index].steps.stateless || chain_.lanes == 1) continue;
    turns_.back() = std::make_unique<Turn>();
    turns_.back()->previous = storage.backend(place_).make_event(false);
  }
  if (place_ == Place::gpu && options.timing)
    timer_.emplace(storage.backend(place_), chain_.calls, chain_.lanes, static_cast<bool>(options.trace));
  if (place_ == Place::gpu &&
      !std::ranges::all_of(lanes_[0], [](const StageCall& call) { return call.stage().is_shipped; }))
    lay_trail();
}

/// A fault shows in whatever call comes next. A trail costs each block a few microseconds, so only users' stages leave
/// one.
void ChainRunner::lay_trail() {
  trail_ =
      reinterpret_cast<std::uint32_t*>(storage_.try_mapped(chain_.lanes * chain_.calls * std::int64_t{sizeof *trail_}));
}

void ChainRunner::add_suspects(std::vector<int>& stages) const {
  for (int call = 0; trail_ != nullptr && call < chain_.calls; ++call) {
    bool is_at_work = false;
    for (int lane = 0; lane < chain_.lanes; ++lane)
      is_at_work |= std::atomic_ref(trail_[lane * chain_.calls + call]).load(std::memory_order_relaxed) != 0;
    if (is_at_work) stages.push_back(chain_.stages[lanes_[0][call].first()]);
  }
}

void ChainRunner::add_lane() {
  std::array<std::byte*, 2> buffers{};
  for (int i = 0; i < chain_.buffers(); ++i) buffers.at(i) = storage_.allocate(place_, chain_.buffer_bytes);
  const StageCall::Site site{plan_, storage_, failure_, options_.timing && place_ == Place::cpu};
  const int lane = static_cast<int>(lanes_.size());
  std::deque<StageCall>& calls = lanes_.emplace_back();
  for (std::size_t first = 0, end = 1; first < chain_.stages.size(); first = end++) {
    while (end < chain_.stages.size() && !plan_.stages[chain_.stages[end]].instance) ++end;
    calls.emplace_back(site, chain_, first, end - 1, lane, buffers[1], buffers[0]);
    std::swap(buffers[0], buffers[1]);
  }
}

/// After how many whole blocks the chain is back on the same lane and at the same addresses; 0 if not soon.
std::int64_t ChainRunner::find_period() const {
  const PlannedStage& head = lanes_[0].front().stage();
  for (std::int64_t period = chain_.lanes; period <= max_graphs; period += chain_.lanes) {
    const auto is_back = [&](int edge, std::int64_t frames) {
      return storage_.ring(edge).at(period * frames) == storage_.ring(edge).at(0);
    };
    if (std::ranges::all_of(head.inputs,
                            [&](int edge) { return is_back(edge, chain_.block_units * head.steps.hop()); }) &&
        std::ranges::all_of(lanes_[0].back().outputs(),
                            [&](int edge) { return is_back(edge, plan_.edges[edge].block_frames); }))
      return period;
  }
  return 0;
}

std::string ChainRunner::record_graphs() {
  if (!chain_.is_replayed) return "";
  if (storage_.is_pinning_refused()) return "its memory is not pinned";
  const std::int64_t period = find_period();
  if (period == 0)
    return "its blocks do not come back to the same places in the rings; a size that is a power of two does";
  const Steps& steps = lanes_[0].front().stage().steps;
  try {
    const std::unique_ptr<Queue> queue = storage_.backend(place_).make_queue();
    for (Task task = blank_task(plan_, index_); task.sequence < period; ++task.sequence) {
      const std::int64_t position = task.sequence * chain_.block_units * steps.hop();
      task.lane = static_cast<int>(task.sequence % chain_.lanes);
      std::ranges::fill(task.spans, cut_task(plan_, task, position,
                                             position - steps.lead + steps.frames_for(chain_.block_units), true));
      graphs_.push_back(queue->capture([&] {
        for (StageCall& call : lanes_[task.lane]) {
          call.aim(task);
          poison(call, queue.get());
          queue->launch(call.processing);
          if (call.error) fail("stage '", call.stage().name, "': ", *std::exchange(call.error, std::nullopt));
        }
        settle_rings(task, *queue);
      }));
    }
    queue->finish();
    return "";
  } catch (const std::exception& failure) {
    // Whatever is really wrong will show again in the run.
    drop_graphs();
    failure_.clear();
    for (const StageCall& call : lanes_[0]) call.stage().instance->forget_failure();
    return detail::cause_of(failure);
  }
}

void ChainRunner::blame_chain(Task& task, const std::string& reason) {
  failure_.lower(task.sequence);
  task.failed = true;
  if (!task.error.empty()) return;
  std::vector<int> stages;
  for (const StageCall& call : lanes_[0]) stages.push_back(chain_.stages[call.first()]);
  task.error = text(name_stages(plan_, stages), ": ", reason);
}

template <class Body>
void ChainRunner::attempt(Task& task, Body body) {
  try {
    body();
  } catch (const std::exception& failure) {
    blame_chain(task, detail::cause_of(failure));
  }
}

/// With a queue, fills the outputs that lie in its own place. With none, the others: nothing on the queue uses them
/// yet.
void ChainRunner::poison(const StageCall& call, Queue* queue) const {
  for (std::size_t i = 0; options_.poison && !call.stage().is_live() && i < call.outputs().size(); ++i) {
    const mr_port& port = *call.block().outputs[i];
    const Place place = plan_.edges[call.outputs()[i]].place;
    if ((place == place_) != (queue != nullptr)) continue;
    (queue != nullptr ? *queue : *storage_.backend(place).make_queue())
        .fill(port.data, 0xff, port.frames * port.frame_bytes);
  }
}

/// Without this, each page of managed memory would move by itself, when a kernel or the host faults on it.
void ChainRunner::prefetch(const Task& task, bool to_device, Queue& queue) const {
  if (place_ != Place::gpu || plan_.engine.memory != Crossing::managed) return;
  const auto move = [&](int index, Span span) {
    const Edge& edge = plan_.edges[index];
    if (edge.crossing && span.frames > 0)
      queue.prefetch(storage_.ring(index).at(span.first), span.frames * edge.stream.frame_bytes(), to_device);
  };
  for (const int input : lanes_[0].front().stage().inputs) move(input, {task.cuts[0].in_first, task.cuts[0].in_frames});
  for (std::size_t i = 0; i < task.spans.size(); ++i) move(lanes_[0].back().outputs()[i], task.spans[i]);
}

void ChainRunner::settle_rings(const Task& task, Queue& queue) const {
  const StageCall& call = lanes_[task.lane].back();
  for (std::size_t i = 0; i < task.spans.size(); ++i) {
    const Span span = task.spans[i];
    const std::int64_t* produced = call.block().outputs[i]->produced;
    // A count that a kernel stores is not known yet, so all of its room is settled.
    const std::int64_t written =
        produced != nullptr && place_ == Place::cpu ? std::clamp<std::int64_t>(*produced, 0, span.frames) : span.frames;
    storage_.ring(call.outputs()[i])
        .settle(span.first, written, span.frames,
                [&](void* to, const void* from, std::int64_t bytes) { queue.copy(to, from, bytes); });
  }
}

void ChainRunner::launch(const Task& task, int index, Work& work, Queue& queue) const {
  const bool is_trailed = trail_ != nullptr && !lanes_[task.lane][index].stage().is_shipped;
  if (is_trailed) queue.write_word(&trail_[task.lane * chain_.calls + index], 1);
  queue.launch(work);
  if (is_trailed) queue.write_word(&trail_[task.lane * chain_.calls + index], 0);
}

void ChainRunner::prepare_call(Task& task, int index, Queue& queue) {
  StageCall& call = lanes_[task.lane][index];
  attempt(task, [&] {
    const bool is_needed = call.aim(task);
    if (timer_) timer_->mark(task.lane, index, queue);
    if (!is_needed) return;
    poison(call, nullptr);
    poison(call, &queue);
    if (call.stage().instance->prepares()) launch(task, index, call.preparing, queue);
    call.has_work = true;
  });
}

void ChainRunner::process_call(Task& task, int index, Queue& queue) {
  StageCall& call = lanes_[task.lane][index];
  Turn* turn = turns_[index].get();
  attempt(task, [&] {
    if (!std::exchange(call.has_work, false)) return;
    if (turn != nullptr) queue.wait(*turn->previous);
    launch(task, index, call.processing, queue);
    if (turn != nullptr) queue.record(*turn->previous);
  });
  if (turn == nullptr) return;
  ++turn->next;
  if (place_ == Place::cpu && index + 1 < chain_.calls) on_turn_();
}

/// A stage may work otherwise on a gap, and a capture may cause one, so a graph would not do for such a block.
bool ChainRunner::has_marks(const Task& task) const {
  const Span span{task.cuts[0].in_first, task.cuts[0].in_frames};
  return std::ranges::any_of(lanes_[0].front().stage().inputs,
                             [&](int edge) { return storage_.marks().has_gap_or_capture(edge, span); });
}

bool ChainRunner::issue(Task& task, Queue& queue) {
  const bool is_timed = timer_ && timer_->begin(task.lane);
  task.is_replayed = !is_timed && task.steady >= 0 && !graphs_.empty() && !has_marks(task);
  if (task.is_replayed) {
    attempt(task, [&] {
      for (StageCall& call : lanes_[task.lane]) {
        call.aim(task);
        call.take_marks();
        poison(call, nullptr);
      }
      queue.replay(*graphs_[task.steady % std::ssize(graphs_)]);
    });
    return true;
  }
  attempt(task, [&] { prefetch(task, true, queue); });
  for (int index = std::max(task.parked_at, 0); index < chain_.calls; ++index) {
    if (index != task.parked_at) prepare_call(task, index, queue);
    // Even a failed task takes and passes each turn, or the tasks behind it would wait for ever.
    // One thread issues all of a GPU's tasks, in order, so those are never parked.
    task.parked_at = index;
    if (turns_[index] && !spin_until([&] { return has_turn(task); }, turn_patience)) return false;
    task.parked_at = -1;
    process_call(task, index, queue);
  }
  attempt(task, [&] {
    settle_rings(task, queue);
    if (timer_) timer_->mark(task.lane, chain_.calls, queue);
    prefetch(task, false, queue);
  });
  return true;
}

void ChainRunner::charge(Task& task, int index) {
  const StageCall& call = lanes_[task.lane][index];
  const auto trace = [&](Clock::time_point begin, double seconds, bool is_prepare) {
    if (options_.trace && seconds > 0)
      options_.trace({chain_.stages[call.first()], task.lane, task.sequence, begin, seconds, is_prepare});
  };
  double& busy_s = task.busy_s[call.first()];
  if (timer_) {
    const Cut& cut = task.cuts[call.first()];
    const GpuTimer::Charge times = timer_->charge(task.lane, index, std::max(cut.in_frames, cut.steps));
    busy_s = times.busy_s;
    return trace(times.begin, times.seconds, false);
  }
  // What runs on all lanes at once takes that much less of the run's time.
  const int abreast = chain_.lanes_at_work;
  busy_s = call.preparing.seconds / abreast + (call.processing.seconds - call.waited_s) / (turns_[index] ? 1 : abreast);
  for (const StageCall::Part* part : {&call.preparing, &call.processing})
    trace(part->begin, part->seconds, part == &call.preparing);
}

void ChainRunner::collect(Task& task) {
  std::deque<StageCall>& calls = lanes_[task.lane];
  const StageCall& tail = calls.back();
  for (std::size_t i = 0; tail.stage().steps.variable && i < task.spans.size(); ++i) {
    const std::int64_t produced = *tail.block().outputs[i]->produced;
    if (produced < 0 || produced > task.spans[i].frames) {
      blame_chain(task, text("it says it produced ", produced, " frames, with room for ", task.spans[i].frames));
    }
    task.spans[i].frames = produced;
  }
  task.ended = tail.ended;
  task.waited_s = tail.waited_s;
  for (StageCall& call : calls) {
    if (const auto error = std::exchange(call.error, std::nullopt))
      task.error = text("stage '", call.stage().name, "': ", *error);
  }
  task.failed = failure_.covers(task.sequence);
  attempt(task, [&] {
    for (int index = 0; !task.failed && index < chain_.calls; ++index) charge(task, index);
  });
}

}  // namespace millrace
