#include "runtime/control/stage_lifecycle.hpp"

#include <future>
#include <utility>

#include "plan/event_inputs.hpp"
#include "plan/memory_use.hpp"
#include "runtime/execute/current_work.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {
namespace {

/// A live source starts to queue its input, which would overflow while a later stage compiles or plans its kernels.
enum class StartOrder : std::uint8_t { computing, live_sources, sinks };

StartOrder start_order(const PlannedStage& stage) {
  if (stage.outputs.empty()) return StartOrder::sinks;
  return stage.is_live() ? StartOrder::live_sources : StartOrder::computing;
}

}  // namespace

void StageLifecycle::start_stages(RunMemory& memory, const std::function<void(int)>& on_started) {
  gpu_ = memory.gpu();
  started_.reserve(plan_.stages.size());
  const auto start_all = [&](StartOrder order) {
    for (int index = 0; index < std::ssize(plan_.stages); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      if (!stage.has_instance() || start_order(stage) != order) continue;
      call_watched(index, instances_[index].starts(), [this, index, &memory] { start_stage(index, memory); });
      started_.push_back(index);
      on_started(index);
    }
  };
  start_all(StartOrder::computing);
  start_all(StartOrder::live_sources);
  // This is checked again, now that the stages have taken memory of their own.
  memory.require_room_for_managed(memory_use(plan_).managed);
  // Sinks start once all other stages of the job have, so that a stage that cannot start leaves existing output alone.
  barrier();
  // Rank 0 starts its sinks before the other ranks do.
  if (plan_.rank_info.rank > 0) barrier();
  start_all(StartOrder::sinks);
  if (plan_.rank_info.rank == 0) barrier();
  barrier();
}

void StageLifecycle::start_stage(int index, RunMemory& memory) const {
  const PlannedStage& stage = plan_.stages[index];
  StartServices services = memory.services(index);
  if (options_.show) services.show = [this, index](const mr_spectrum& row) { options_.show(index, row); };
  const PlannedStage& worker = plan_.worker_of(stage);
  const auto lanes = static_cast<std::uint32_t>(plan_.chains[worker.chain].lanes);
  mr_start start{.size = MR_START_SIZE,
                 .lanes = lanes,
                 .max_steps = stage.max_steps,
                 .max_frames = stage.max_frames,
                 .latency_s = plan_.engine.latency_s,
                 .part = 0,
                 .parts = 1,
                 .job = 0,
                 .whole = nullptr,
                 .is_fragment = stage.is_fragment ? 1U : 0U,
                 .max_hold_s = max_event_hold(plan_, stage)};
  if (stage.kind == StageKind::fused_before) start.max_steps = start.max_frames = worker.max_frames;
  if (stage.is_split) {
    start.part = plan_.rank_info.rank;
    start.parts = plan_.rank_info.ranks;
    start.job = options_.rank_sync->job_id();
    start.whole = options_.rank_sync->whole(index);
  }
  instances_[index].start(start, services);
}

void StageLifecycle::barrier() const {
  if (options_.rank_sync != nullptr) options_.rank_sync->barrier();
}

void StageLifecycle::flush_stages(Dispatcher* dispatcher) {
  const auto has_block_in_flight = [&](int chain) {
    if (dispatcher == nullptr) return false;
    const Dispatcher::Lock lock = dispatcher->lock();
    return !dispatcher->schedule().is_idle(chain);
  };
  for (const int index : started_) {
    const PlannedStage& stage = plan_.stages[index];
    if (has_block_in_flight(plan_.worker_of(stage).chain)) {
      has_stalled_threads_ = true;
    } else if (instances_[index].flushes()) {
      stop_control_.attempt([&] { call_watched(index, true, [this, index] { instances_[index].flush(); }); });
    }
  }
}

/// Makes the call on a new thread if it `may_block`, and waits until it returns or the watchdog gives up on it.
void StageLifecycle::call_watched(int stage, bool may_block, const std::function<void()>& call) {
  const std::string& name = plan_.stages[stage].name;
  std::string stall;
  try {
    if (!may_block) return call();
    const auto task = std::make_shared<std::packaged_task<void()>>([this, call] {
      current_work = {&plan_};
      if (gpu_ != nullptr) gpu_->attach();
      call();
    });
    std::future<void> result = task->get_future();
    std::jthread& thread = threads_.emplace_back();
    try {
      thread = named_thread(name, [task] { (*task)(); });
    } catch (const std::exception&) {
      (*task)();
    }
    while (stall.empty() && result.wait_for(Watchdog::period) != std::future_status::ready) {
      stop_control_.attempt([&] {
        Watchdog::Stall found = watchdog_.check();
        if (watchdog_.health(stage) == StageHealth::stalled) stall = std::move(found.reason);
      });
    }
    if (stall.empty()) {
      threads_.pop_back();
      return result.get();
    }
  } catch (const std::exception& failure) {
    fail("stage '", name, "': ", detail::cause_of(failure));
  }
  has_stalled_threads_ = true;
  fail(stall);
}

}  // namespace millrace
