// The threads that run blocks on the CPU.
#pragma once

#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "runtime/execute/dispatcher.hpp"

namespace millrace {

/// Up to engine.threads workers, which share the CPU chains, and one more thread for each source or sink that may
/// block. Each thread takes tasks from the dispatcher until the schedule has finished.
///
/// Threads: one thread calls start(), and later one calls join(). The workers share nothing but the dispatcher and the
/// runners, and run a task without the dispatcher's lock.
class WorkerPool {
 public:
  WorkerPool(const Plan& plan, Dispatcher& dispatcher, std::deque<ChainRunner>& runners)
      : plan_(plan), dispatcher_(dispatcher), runners_(runners) {}

  /// Throws if a thread cannot be started. Those that have started keep running.
  void start();
  void join() { threads_.clear(); }

 private:
  void start_thread(const std::string& name, int executor, int lane, bool may_spin);
  void run_tasks(int executor, int lane, bool may_spin, Queue& queue);

  const Plan& plan_;
  Dispatcher& dispatcher_;
  std::deque<ChainRunner>& runners_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
