#include "runtime/control/live_parameters.hpp"

#include <algorithm>
#include <utility>

#include "runtime/execute/current_work.hpp"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds stall_check_period{50};

}  // namespace

std::optional<std::int64_t> LiveParameters::set(const Override& setting) {
  const int index = find_stage(setting.owner);
  const PlannedStage& stage = plan_.stages[index];
  if (!stage.has_instance()) throw ConfigError(text("stage '", stage.name, "' has no live parameter"));
  std::unique_ptr<Arguments> checked = instances_[index].check_change(setting.value);
  refuse_if_caller_shares_lanes(index);
  std::optional<std::int64_t> first;
  while_paused(index, [&](std::int64_t position) {
    memory_.backend(stage.place).run_attached([&] {
      const double retune = instances_[index].change(std::move(checked), position);
      // A graph holds the values that the parameters had when it was recorded.
      execution_.runner(chain_of(index)).drop_graphs();
      if (retune != 0) memory_.marks().retune(index, position, retune);
    });
    first = position;
  });
  if (first) log_(MR_LOG_INFO, text("stage '", stage.name, "': ", setting.value.key, " changes at frame ", *first));
  return first;
}

int LiveParameters::find_stage(const std::string& name) const {
  Strings names;
  for (const PlannedStage& stage : plan_.stages) names.push_back(stage.name);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw ConfigError(text("no stage is named '", name, "'", suggest(name, names)));
  return static_cast<int>(found - names.begin());
}

int LiveParameters::chain_of(int stage) const { return plan_.worker_of(plan_.stages[stage]).chain; }

/// Such a caller would wait for its own block, or for the GPU driver, which it is running on.
void LiveParameters::refuse_if_caller_shares_lanes(int stage) const {
  if (current_work.plan != &plan_) return;
  const int chain = chain_of(stage);
  const auto is_on_gpu = [&](int which) { return which >= 0 && plan_.chains[which].executor == Executor::gpu; };
  if (current_work.chain == chain || (is_on_gpu(current_work.chain) && is_on_gpu(chain))) {
    throw ConfigError(text("stage '", plan_.stages[stage].name,
                           "' cannot be set from a stage that shares its lanes; set it from a sink"));
  }
}

/// Calls `body` with the stage's next frame, while none of its blocks is in flight. Does not if the stage has ended.
void LiveParameters::while_paused(int stage, const std::function<void(std::int64_t)>& body) {
  const int chain = chain_of(stage);
  Dispatcher::Lock lock = dispatcher_.lock();
  const Schedule& schedule = dispatcher_.schedule();
  wait_unless_stalled(lock, stage, [&] { return !dispatcher_.is_paused(chain); });
  dispatcher_.set_paused(chain, true);
  std::exception_ptr failure;
  const CurrentWork callers_work = std::exchange(current_work, {&plan_, chain});
  try {
    wait_unless_stalled(lock, stage, [&] { return schedule.is_idle(chain); });
    const bool has_finished = schedule.has_finished(chain);
    const std::int64_t position = schedule.position(stage);
    lock.unlock();
    if (!has_finished) body(position);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  current_work = callers_work;
  if (!lock.owns_lock()) lock.lock();
  dispatcher_.set_paused(chain, false);
  dispatcher_.wake();
  if (failure) std::rethrow_exception(failure);
}

void LiveParameters::wait_unless_stalled(Dispatcher::Lock& lock, int stage, const std::function<bool()>& condition) {
  const int chain = chain_of(stage);
  const Schedule& schedule = dispatcher_.schedule();
  while (!dispatcher_.wait_on_paused_chain(lock, stall_check_period, condition)) {
    // Only a run that has been given up finishes with blocks in flight.
    if (schedule.has_finished(chain) && !schedule.is_idle(chain)) fail(dispatcher_.error());
    lock.unlock();
    const Watchdog::Stall stall = watchdog_.find_stall();
    lock.lock();
    if (condition() || !is_held_up(chain, stall.chains)) continue;
    throw ConfigError(text("stage '", plan_.stages[stage].name, "' cannot be set while its blocks are stalled (",
                           stall.reason, "); nothing has changed, so try again once that goes on"));
  }
}

/// Whether the chain is stalled itself, or stalled chains occupy every thread that could end its blocks.
/// Needs the dispatcher's lock.
bool LiveParameters::is_held_up(int chain, const std::vector<int>& stalled) const {
  const Executor executor = plan_.chains[chain].executor;
  std::int64_t held_workers = 0;
  for (const int other : stalled) {
    if (plan_.chains[other].executor != executor) continue;
    if (other == chain || executor == Executor::gpu) return true;
    held_workers += dispatcher_.schedule().status(other).running - dispatcher_.parked_tasks(other);
  }
  return executor == Executor::workers && held_workers >= plan_.engine.threads;
}

}  // namespace millrace
