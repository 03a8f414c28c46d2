#include "runtime/execute/execution.hpp"

#include "runtime/execute/thread.hpp"

namespace millrace {

Execution::Execution(const Plan& plan, const StageInstances& instances, RunMemory& memory, const RunOptions& options,
                     const Log& log)
    : plan_(plan),
      live_values_(plan, instances, memory, log),
      dispatcher_(plan, instances, memory, runners_, log),
      gpu_driver_(plan, memory, dispatcher_, runners_),
      workers_(plan, dispatcher_, runners_) {
  for (int chain = 0; chain < std::ssize(plan.chains); ++chain) {
    runners_.emplace_back(plan, instances, chain, memory, live_values_, options, [this] {
      const Dispatcher::Lock lock = dispatcher_.lock();
      dispatcher_.wake_for_parked_task();
    });
  }
  for (const TimedChange& change : plan.changes)
    runners_[plan.worker_of(plan.stages[change.stage]).chain].gate_of(change.stage).add(change, 0);
}

void Execution::record_graphs(const Log& log) {
  for (int chain = 0; chain < std::ssize(runners_); ++chain) {
    const std::string reason = runners_[chain].record_graphs();
    if (reason.empty()) continue;
    log(plan_.engine.graphs ? MR_LOG_WARNING : MR_LOG_DEBUG,
        text("the chain from '", plan_.stages[plan_.chains[chain].stages[0]].name, "' runs without graphs: ", reason));
  }
}

void Execution::start_threads() {
  workers_.start();
  gpu_driver_.start();
  for (AppEndpoint& endpoint : dispatcher_.endpoints()) {
    if (endpoint.is_on_gpu())
      add_named_thread(endpoint_threads_, endpoint.stage().name, [&endpoint] { endpoint.retire_gpu_loans(); });
  }
}

void Execution::join_threads() {
  workers_.join();
  gpu_driver_.join();
  endpoint_threads_.clear();
}

}  // namespace millrace
