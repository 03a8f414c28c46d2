#include "runtime/execute/gpu_driver.hpp"

#include <algorithm>
#include <utility>

#include "runtime/execute/current_work.hpp"
#include "runtime/execute/spin.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {

GpuDriver::GpuDriver(const Plan& plan, RunMemory& memory, Dispatcher& dispatcher, std::deque<ChainRunner>& runners)
    : plan_(plan), memory_(memory), dispatcher_(dispatcher), runners_(runners), next_to_end_(plan.chains.size()) {
  if (std::ranges::count(plan.chains, Executor::gpu, &Chain::executor) == 0) return;
  for (int lane = 0; lane < plan.engine.streams; ++lane) lanes_.push_back({memory.backend(Place::gpu).make_queue()});
}

void GpuDriver::start() {
  if (!lanes_.empty()) thread_ = named_thread("gpu", [this] { run_tasks(); });
}

void GpuDriver::run_tasks() {
  std::string attach_error;
  try {
    memory_.backend(Place::gpu).attach();
  } catch (const std::exception& failure) {
    attach_error = failure.what();
  }
  const auto is_idle = [](const Lane& lane) { return lane.task == nullptr; };
  if (plan_.shares_cores) ask_for_short_time_slices();
  const Clock::duration spin = plan_.shares_cores ? Clock::duration() : spin_time;
  int chain = -1;
  bool has_collected = false;
  Clock::time_point last_change = Clock::now();
  for (Dispatcher::Lock lock = dispatcher_.lock();;) {
    const auto free = std::ranges::find_if(lanes_, is_idle);
    Task* task = dispatcher_.take(Schedule::gpu, chain, static_cast<int>(free - lanes_.begin()));
    if (dispatcher_.schedule().finished()) return;
    if (task != nullptr) {
      free->task = task;
      chain = task->chain;
      current_work = {&plan_, chain};
    } else if (std::ranges::all_of(lanes_, is_idle) && Clock::now() - last_change >= spin) {
      dispatcher_.wait_for_gpu_task(lock, std::nullopt);
      continue;
    } else if (!has_collected && Clock::now() - last_change >= spin) {
      dispatcher_.wait_for_gpu_task(lock, poll_period);
    }
    lock.unlock();

    if (task != nullptr) {
      if (!attach_error.empty()) runners_[chain].fail_task(*task, attach_error);
      runners_[chain].issue(*task, *free->queue);
      last_change = Clock::now();
    }
    auto ended = lanes_.end();
    const auto has_news = [&] {
      ended = std::ranges::find_if(lanes_, [&](Lane& lane) { return !is_idle(lane) && try_collect(lane); });
      return ended != lanes_.end() || dispatcher_.has_new_gpu_task();
    };
    spin_until(has_news, last_change + spin - Clock::now());

    lock.lock();
    has_collected = ended != lanes_.end();
    if (!has_collected) continue;
    dispatcher_.complete(*std::exchange(ended->task, nullptr));
    last_change = Clock::now();
  }
}

/// If the lane's task has ended, and is the oldest of its chain, fills in its results and returns true.
bool GpuDriver::try_collect(Lane& lane) {
  if (lane.task->sequence != next_to_end_[lane.task->chain]) return false;
  ChainRunner& runner = runners_[lane.task->chain];
  try {
    if (!lane.task->failed && !lane.queue->is_idle()) return false;
  } catch (const std::exception& failure) {
    runner.fail_task(*lane.task, detail::cause_of(failure));
  }
  std::string fault;
  try {
    // The poll itself may be what failed, so only a wait can tell that the task's memory is no longer in use.
    if (lane.task->failed) lane.queue->finish();
  } catch (const std::exception& failure) {
    fault = detail::cause_of(failure);
  }
  runner.collect(*lane.task);
  // The stage whose call met a fault need not be the one that caused it.
  if (!fault.empty()) lane.task->error = text(name_stages(plan_, suspects()), ": ", fault);
  ++next_to_end_[lane.task->chain];
  return true;
}

std::vector<int> GpuDriver::suspects() const {
  std::vector<int> stages;
  for (const ChainRunner& runner : runners_) runner.fault_locator().add_running_stages(stages);
  if (!stages.empty()) return stages;
  for (int index = 0; index < std::ssize(plan_.stages); ++index) {
    if (plan_.stages[index].is_called() && plan_.stages[index].place == Place::gpu) stages.push_back(index);
  }
  return stages;
}

}  // namespace millrace
