// The parts of a run that move blocks, wired to each other.
#pragma once

#include <deque>
#include <thread>
#include <vector>

#include "runtime/execute/chain_runner.hpp"
#include "runtime/execute/dispatcher.hpp"
#include "runtime/execute/gpu_driver.hpp"
#include "runtime/execute/worker_pool.hpp"

namespace millrace {

/// Owns a runner for each chain, the dispatcher, and the threads that take tasks from it.
///
/// Threads: the supervisor thread makes it, records its graphs and starts its threads. One thread at a time may join
/// them. Any thread may use the accessors, under the rules of what they return.
class Execution {
 public:
  Execution(const Plan& plan, const StageInstances& instances, RunMemory& memory, const RunOptions& options,
            const Log& log);

  /// Call it once the stages have started, and before start_threads(). Logs each chain that must do without graphs.
  void record_graphs(const Log& log);
  /// Throws if a thread cannot be started. Those that have started keep running.
  void start_threads();
  /// Waits for the threads, even for one that is in a stalled stage.
  void join_threads();

  Dispatcher& dispatcher() { return dispatcher_; }
  ChainRunner& runner(int chain) { return runners_[chain]; }
  LiveValues& live_values() { return live_values_; }
  const GpuDriver& gpu_driver() const { return gpu_driver_; }

 private:
  const Plan& plan_;
  LiveValues live_values_;
  std::deque<ChainRunner> runners_;  ///< Early, so that they outlive the queues that refer to them.
  Dispatcher dispatcher_;
  GpuDriver gpu_driver_;
  WorkerPool workers_;
  std::vector<std::jthread> endpoint_threads_;
};

}  // namespace millrace
