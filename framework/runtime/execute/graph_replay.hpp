// Records the blocks of a GPU chain as CUDA graphs, and replays them. One replay costs less than a launch per kernel.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/execute/run_memory.hpp"
#include "runtime/schedule/task.hpp"

namespace millrace {

/// The graphs of one chain. A graph holds addresses, so there is one for each block until the chain's lanes and rings
/// all come round together. The same graphs then serve again.
///
/// Threads: record() and drop() need the chain to have no task in flight. Only the GPU driver replays.
class GraphReplay {
 public:
  GraphReplay(const Plan& plan, int chain, RunMemory& memory) : plan_(plan), chain_(chain), memory_(memory) {}

  /// Calls `queue_block` for each block of one period, and records what that queues.
  /// Returns why the chain must run without graphs, or an empty string.
  std::string record(const std::function<void(const Task&, Queue&)>& queue_block);
  void drop() { graphs_.clear(); }

  bool can_replay(const Task& task) const {
    return task.whole_block >= 0 && !graphs_.empty() && !has_gap_or_capture(task);
  }
  void replay(const Task& task, Queue& queue) const { queue.replay(*graphs_[task.whole_block % std::ssize(graphs_)]); }

 private:
  const PlannedStage& first_stage() const { return plan_.stages[plan_.chains[chain_].stages.front()]; }
  std::int64_t find_period() const;
  bool has_gap_or_capture(const Task& task) const;

  const Plan& plan_;
  int chain_;
  RunMemory& memory_;
  std::vector<std::unique_ptr<Graph>> graphs_;
};

}  // namespace millrace
