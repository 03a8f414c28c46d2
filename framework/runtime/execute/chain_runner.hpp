#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/execute/stage_call.hpp"
#include "runtime/observe/gpu_timer.hpp"

namespace millrace {

/// Carries out the tasks of one chain, on any back end. Tasks on different lanes may run at once.
class ChainRunner {
 public:
  /// `on_turn` is called when a task has passed a turn on and still has work to do.
  ChainRunner(const Plan& plan, int chain, RunMemory& storage, const RunOptions& options,
              std::function<void()> on_turn);

  /// If the chain is to be replayed: once its stages have started, and before any task. Returns why it cannot be, or
  /// "".
  std::string record_graphs();
  /// With no task in flight.
  void drop_graphs() { graphs_.clear(); }

  /// Puts the block's work on the queue. False if it has got only as far as a stage that an earlier block has yet to
  /// pass: call it again, on any thread, once the task has its turn.
  bool issue(Task& task, Queue& queue);
  bool has_turn(const Task& task) const { return turns_[task.parked_at]->next == task.sequence; }
  /// Once the queue has done that work: fills in the task's results.
  void collect(Task& task);
  /// Marks the task as failed for a reason that no one stage is known to have caused.
  void blame_chain(Task& task, const std::string& reason);

  /// Adds the stages whose work the GPU had begun and not ended, of those that leave such a trail. Any thread.
  void add_suspects(std::vector<int>& stages) const;

 private:
  /// Keeps the blocks of a stage in order across lanes: on the host for issuing, on the queues for running.
  struct Turn {
    std::atomic<std::int64_t> next = 0;
    std::unique_ptr<Event> previous;
  };

  void add_lane();
  void lay_trail();
  std::int64_t find_period() const;
  template <class Body>
  void attempt(Task& task, Body body);
  bool has_marks(const Task& task) const;
  void launch(const Task& task, int index, Work& work, Queue& queue) const;
  void prepare_call(Task& task, int index, Queue& queue);
  void process_call(Task& task, int index, Queue& queue);
  void poison(const StageCall& call, Queue* queue) const;
  void prefetch(const Task& task, bool to_device, Queue& queue) const;
  void settle_rings(const Task& task, Queue& queue) const;
  void charge(Task& task, int index);

  const Plan& plan_;
  int index_;
  const Chain& chain_;
  RunMemory& storage_;
  const RunOptions& options_;
  std::function<void()> on_turn_;
  Place place_;
  FailureMark failure_;
  std::deque<std::deque<StageCall>> lanes_;
  std::vector<std::unique_ptr<Turn>> turns_;  ///< By call; null where it is stateless.
  std::optional<GpuTimer> timer_;
  std::uint32_t* trail_ = nullptr;              ///< By lane and call: 1 while the GPU is at its work.
  std::vector<std::unique_ptr<Graph>> graphs_;  ///< Of the steady blocks, over and over.
};

}  // namespace millrace
