// The counters that stages declare for themselves, such as packets_lost, on the host or on the GPU.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "backend/backend.hpp"
#include "runtime/observe/statistics.hpp"

namespace millrace {

/// Threads: add() is for the stages' starts, which run one at a time. After those, stages update their counts
/// atomically, any thread may call add_to(), and only the supervisor thread calls refresh() and fetch(). It has no
/// lock.
class StageCounters {
 public:
  struct Counter {
    int stage = 0;
    std::string name;
    std::string warning;
    std::int64_t* on_gpu = nullptr;   ///< If this is set, the stage counts here, and `count` is a copy.
    std::int64_t* staging = nullptr;  ///< Pinned memory that `on_gpu` is copied to during the run, or null.
    std::int64_t count = 0;
  };

  /// `gpu` may be null if no stage counts there.
  explicit StageCounters(Backend* gpu) : queue_(gpu != nullptr ? gpu->make_queue() : nullptr) {}

  /// The counter keeps its address.
  Counter& add(Counter counter) { return counters_.emplace_back(std::move(counter)); }
  /// Takes the GPU's counts that the last call asked for, and asks for them again. It does not wait.
  void refresh();
  /// Copies the GPU's counts to the host, and waits for that.
  void fetch();
  void add_to(Statistics& statistics);

 private:
  std::deque<Counter> counters_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace millrace
