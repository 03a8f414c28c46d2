#include "runtime/execute/worker_pool.hpp"

#include <algorithm>

#include "backend/cpu.hpp"
#include "runtime/execute/current_work.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {

void WorkerPool::start() {
  int lanes = 0;
  bool has_gpu_chain = false;
  // The schedule numbers the chains that have a thread of their own in this order.
  int executor = Schedule::gpu;
  for (const Chain& chain : plan_.chains) {
    has_gpu_chain |= chain.executor == Executor::gpu;
    if (chain.executor == Executor::workers) lanes += chain.lanes;
    if (chain.executor == Executor::own_thread) start_thread(plan_.stages[chain.stages[0]].name, ++executor, 0, false);
  }
  // The ring of a mapped source is long enough for its readers to sleep.
  const bool may_spin =
      has_gpu_chain && !plan_.shares_cores && std::ranges::none_of(plan_.stages, &PlannedStage::is_mapped);
  for (int lane = 0; lane < std::min(lanes, plan_.engine.threads); ++lane)
    start_thread(text("worker ", lane), Schedule::workers, lane, may_spin);
}

void WorkerPool::start_thread(const std::string& name, int executor, int lane, bool may_spin) {
  add_named_thread(threads_, name,
                   [this, executor, lane, may_spin, queue = std::shared_ptr(cpu_backend().make_queue())] {
                     run_tasks(executor, lane, may_spin, *queue);
                   });
}

void WorkerPool::run_tasks(int executor, int lane, bool may_spin, Queue& queue) {
  bool was_short_wait = false;
  int chain = -1;
  for (Dispatcher::Lock lock = dispatcher_.lock();;) {
    Task* task = dispatcher_.take(executor, chain, lane);
    if (task == nullptr && dispatcher_.schedule().finished()) return;
    if (task == nullptr) {
      was_short_wait = dispatcher_.wait_for_task(lock, executor, may_spin && was_short_wait);
      continue;
    }
    chain = task->chain;
    current_work = {&plan_, chain};
    lock.unlock();
    const bool is_done = runners_[chain].issue(*task, queue);
    if (is_done) runners_[chain].collect(*task);
    lock.lock();
    if (is_done) {
      dispatcher_.complete(*task);
    } else {
      dispatcher_.park(*task);
      // The parked task keeps this lane. The worker stays on its spare one, since each change of lane costs its cache.
      if (task->lane == lane) lane = (lane + plan_.engine.threads) % (2 * plan_.engine.threads);
    }
  }
}

}  // namespace millrace
