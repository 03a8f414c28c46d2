#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/control/watchdog.hpp"
#include "runtime/execute/app_endpoint.hpp"
#include "runtime/execute/chain_runner.hpp"
#include "runtime/observe/run_snapshot.hpp"

namespace millrace {

/// The threads that take tasks from the schedule and run them: a pool of CPU workers, one thread
/// that drives all GPU lanes, and one for each source or sink that may block.
class Crew {
 public:
  Crew(const Plan& plan, RunMemory& storage, const RunOptions& options, const Log& log);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() = default;

  /// Once the stages have started, and before work.
  void record_graphs();
  /// Within between_blocks, since a graph holds the values that a stage's parameters had.
  void drop_graphs(int chain) { runners_[chain].drop_graphs(); }
  /// Runs the plan, whose stages have started, to its end. Calls `tick` now and then.
  /// Threads that were left behind in a stalled stage may outlast it.
  void work(const std::function<void()>& tick);
  void join() { threads_.clear(); }
  /// Any thread, at any time.
  void stop();
  void fail_with(const std::string& reason);
  /// Fails the run. Once all else has drained, a call ends it without waiting for the `stalled` chains.
  void give_up(const std::string& reason, const std::vector<int>& stalled);
  /// The stages whose work the GPU was at when it failed or hung, as closely as can be told. Any thread.
  std::vector<int> gpu_suspects() const;
  RunSnapshot tally();
  bool is_running(int chain);
  /// Of the stages that lend.
  std::deque<AppEndpoint>& endpoints() { return endpoints_; }
  /// Waits until none of the stage's blocks is in flight, and calls `body` with its position before the next one is.
  /// Does not if the stage has ended. While it waits it asks `find_stall`, and throws ConfigError if the blocks are
  /// held up by a stalled stage. Throws the run's failure if that has left them behind.
  void between_blocks(int stage, const std::function<Watchdog::Stall()>& find_stall,
                      const std::function<void(std::int64_t)>& body);
  /// Whether the caller is one of its threads.
  bool is_calling() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Waiters {
    std::condition_variable woken;
    int asleep = 0;
    int spinning = 0;
    std::atomic<bool> has_offer = false;  ///< For one of those that spin.
  };
  struct GpuLane {
    std::unique_ptr<Queue> queue;
    Task* task = nullptr;
  };

  void start_threads();
  void supervise(Lock& lock, const std::function<void()>& tick);
  void run_cpu_tasks(int executor, int lane, Queue& queue);
  bool await_task(Lock& lock, Waiters& waiters, bool may_spin);
  void run_gpu_tasks();

  bool has_ended(GpuLane& lane);
  // These need the lock held.
  bool is_held_up(int chain, const std::vector<int>& stalled) const;
  void await_chain(Lock& lock, int stage, const std::function<Watchdog::Stall()>& find_stall,
                   const std::function<bool()>& is_free);
  std::vector<Task*>::iterator find_due(int executor);
  Task* take_task(int executor, int previous, int lane);
  void complete(Task& task);
  void note_failure(const std::string& reason);
  void wake();

  const Plan& plan_;
  RunMemory& storage_;
  Log log_;
  std::deque<ChainRunner> runners_;
  std::vector<GpuLane> gpu_lanes_;  ///< After the runners, which their queues refer to.

  std::vector<std::int64_t> next_to_end_;  ///< By chain. The GPU's thread looks at no other block.

  std::mutex mutex_;
  Schedule schedule_;
  std::vector<Task*> parked_;    ///< Of the workers.
  std::deque<Waiters> waiters_;  ///< By executor.
  std::condition_variable finished_;
  std::atomic<bool> gpu_has_work_ = false;
  std::vector<int> uncancelled_;  ///< Chains of live sources.
  bool working_ = false;
  bool is_dozing_ = false;  ///< The supervisor has nothing to hurry until a task gives frames.
  std::optional<Clock::time_point> first_read_;
  std::string error_;
  std::deque<AppEndpoint> endpoints_;
  std::vector<char> visited_;  ///< By chain: a call of between_blocks has it.
  std::condition_variable idle_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
