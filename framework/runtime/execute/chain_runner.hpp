// Takes one block through the stages of one chain.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/execute/gpu_fault_locator.hpp"
#include "runtime/execute/graph_replay.hpp"
#include "runtime/execute/stage_call.hpp"
#include "runtime/observe/chain_timer.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// Carries out the tasks of one chain, on any back end.
///
/// Threads: it has no lock. Only the thread that has taken a task may pass it in, and tasks on different lanes may run
/// at once. At a stage with state, they take turns in the order of their blocks. has_turn() and the accessors are for
/// any thread. record_graphs() and drop_graphs() need the chain to have no task in flight.
class ChainRunner {
 public:
  /// `on_turn_passed` is called when a CPU task has left a stage with state and has more stages to run.
  ChainRunner(const Plan& plan, const StageInstances& instances, int chain, RunMemory& memory,
              const RunOptions& options, std::function<void()> on_turn_passed);

  /// Call it once the stages have started. If the plan wants graphs and they cannot be had, returns the reason.
  std::string record_graphs();
  void drop_graphs() { graphs_.drop(); }

  /// Puts the block's work on the queue. Returns false if it has stopped at a stage that an earlier block has yet to
  /// pass: then call it again, on any thread, once the task has its turn.
  bool issue(Task& task, Queue& queue);
  bool has_turn(const Task& task) const { return turns_[task.parked_at]->next == task.sequence; }
  /// Fills in the task's results. Call it once the queue has done the work.
  void collect(Task& task);
  /// Fails the task for a reason that cannot be traced to one stage, so the message names all of the chain's.
  void fail_task(Task& task, const std::string& reason);

  /// Null unless the chain starts with a source whose files may be mapped.
  const FileReader* file_reader() const { return memory_.file_reader(chain_.stages.front()); }
  const GpuFaultLocator& fault_locator() const { return fault_locator_; }

 private:
  /// Keeps the blocks of a stage with state in order across lanes.
  struct Turn {
    std::atomic<std::int64_t> next = 0;  ///< The block that the host may issue next.
    std::unique_ptr<Event> previous;     ///< Recorded after the last block's work, for the next block's queue to await.
  };

  void add_lane();
  std::vector<int> called_stages() const;
  template <class Body>
  void attempt(Task& task, Body body);
  void launch(const Task& task, int index, Work& work, Queue& queue) const;
  void prepare_call(Task& task, int index, Queue& queue);
  void process_call(Task& task, int index, Queue& queue);
  PinnedWindows::Range input_bytes(const Task& task) const;
  void poison_outputs(const StageCall& call, Queue* queue) const;
  void prefetch(const Task& task, bool to_device, Queue& queue) const;
  void copy_wrapped_frames(const Task& task, Queue& queue) const;

  const Plan& plan_;
  const StageInstances& instances_;
  const Chain& chain_;
  RunMemory& memory_;
  const RunOptions& options_;
  std::function<void()> on_turn_passed_;
  Place place_;
  FirstFailure failure_;
  std::deque<std::deque<StageCall>> lanes_;
  std::vector<std::unique_ptr<Turn>> turns_;  ///< By call. Null where blocks need not take turns.
  ChainTimer timer_;
  GpuFaultLocator fault_locator_;
  GraphReplay graphs_;
  PinnedWindows* windows_ = nullptr;  ///< If the chain starts with the copy from a source that has them.
};

}  // namespace millrace
