// The one thread that queues blocks on the GPU's streams and polls for their ends.
#pragma once

#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/execute/dispatcher.hpp"

namespace millrace {

/// Has engine.streams lanes, each with one block in flight at most. It polls them, because a host callback would not
/// run after a fault and a blocking wait is slower. It sleeps while nothing is in flight, and where it shares its
/// core with the workers, between polls too.
///
/// Threads: one thread calls start(), and later one calls join(). Any thread may call suspects(). The lanes belong to
/// the driver's own thread, which issues and polls without the dispatcher's lock.
class GpuDriver {
 public:
  /// It has no lanes, and starts no thread, if the plan has no chain on the GPU.
  GpuDriver(const Plan& plan, RunMemory& memory, Dispatcher& dispatcher, std::deque<ChainRunner>& runners);

  void start();
  void join() { thread_ = {}; }

  /// The stages that may have made the GPU fault or hang: those known to be running on it, or else all that use it.
  std::vector<int> suspects() const;

 private:
  struct Lane {
    std::unique_ptr<Queue> queue;
    Task* task = nullptr;  ///< Null while it is idle.
  };

  void run_tasks();
  bool try_collect(Lane& lane);

  const Plan& plan_;
  RunMemory& memory_;
  Dispatcher& dispatcher_;
  std::deque<ChainRunner>& runners_;
  std::vector<Lane> lanes_;
  std::vector<std::int64_t> next_to_end_;  ///< By chain: its oldest block in flight, which is the only one polled.
  std::jthread thread_;
};

}  // namespace millrace
