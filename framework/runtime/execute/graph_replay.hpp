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
/// Threads: record(), drop() and expire() need the chain to have no work in flight. Only the GPU driver replays.
class GraphReplay {
 public:
  GraphReplay(const Plan& plan, int chain, RunMemory& memory) : plan_(plan), chain_(chain), memory_(memory) {}

  /// Calls `queue_block` for each block of one period, and records what that queues.
  /// Returns why the chain must run without graphs, or an empty string.
  std::string record(const std::function<void(const Task&, Queue&)>& queue_block);
  void drop() { graphs_.clear(); }
  /// A graph holds the values that parameters had when it was recorded. After this, blocks run without graphs until
  /// some have passed with no further change, and each graph is then recorded again when its block comes.
  void expire() {
    is_expired_.assign(graphs_.size(), true);
    blocks_to_wait_ = 16;
  }

  /// It counts the blocks since expire().
  bool can_replay(const Task& task) {
    if (blocks_to_wait_ > 0) {
      --blocks_to_wait_;
      return false;
    }
    return task.whole_block >= 0 && !graphs_.empty() && !has_gap_or_capture(task);
  }
  /// `queue_block` queues the task's work, in case its graph has expired.
  template <class Body>
  void replay(const Task& task, Queue& queue, Body queue_block) {
    const std::size_t index = task.whole_block % graphs_.size();
    if (!is_expired_.empty() && is_expired_[index]) {
      graphs_[index] = queue.capture(queue_block);
      is_expired_[index] = false;
    }
    queue.replay(*graphs_[index]);
  }

 private:
  const PlannedStage& first_stage() const { return plan_.stages[plan_.chains[chain_].stages.front()]; }
  std::int64_t find_period() const;
  bool has_gap_or_capture(const Task& task) const;

  const Plan& plan_;
  int chain_;
  RunMemory& memory_;
  std::vector<std::unique_ptr<Graph>> graphs_;
  std::vector<bool> is_expired_;  ///< By graph. Empty until the first change.
  int blocks_to_wait_ = 0;
};

}  // namespace millrace
