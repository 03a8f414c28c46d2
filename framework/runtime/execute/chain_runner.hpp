// Takes one block through the stages of one chain.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/execute/change_gate.hpp"
#include "runtime/execute/gpu_fault_locator.hpp"
#include "runtime/execute/graph_replay.hpp"
#include "runtime/execute/live_values.hpp"
#include "runtime/execute/stage_call.hpp"
#include "runtime/observe/chain_timer.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// Carries out the tasks of one chain, on any back end.
///
/// Threads: it has no lock. Only the thread that has taken a task may pass it in, and tasks on different lanes may run
/// at once. At a stage with state, they take turns in the order of their blocks. has_turn(), the functions for
/// changes and the accessors are for any thread. record_graphs() and expire_graphs() need the chain to have no task in
/// flight.
class ChainRunner {
 public:
  /// `on_turn_passed` is called when a CPU task has left a stage with state and has more stages to run.
  ChainRunner(const Plan& plan, const StageInstances& instances, int chain, RunMemory& memory, LiveValues& values,
              const RunOptions& options, std::function<void()> on_turn_passed);

  /// Call it once the stages have started. If the plan wants graphs and they cannot be had, returns the reason.
  std::string record_graphs();
  /// Call it after a change of a live parameter.
  void expire_graphs();

  /// Where changes wait for their blocks. The stage must be one of the chain's, and have a live parameter.
  ChangeGate& gate_of(int stage) const;
  std::int64_t pending_changes() const;

  /// Puts the block's work on the queue. Returns false if it has stopped at a stage that an earlier block has yet to
  /// pass: then call it again, on any thread, once the task has its turn.
  bool issue(Task& task, Queue& queue);
  bool has_turn(const Task& task) const {
    return task.is_at_gate ? gates_[task.parked_at]->is_open(task) : turns_[task.parked_at]->next == task.sequence;
  }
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

  /// How long a task spins for its turn before it is parked. It takes about as long to bring another lane into cache.
  static constexpr std::chrono::microseconds turn_spin_time{10};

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
  void queue_calls(const Task& task, Queue& queue);
  bool pass_gate(Task& task, int index, Queue& queue);

  // In chain_changes.cpp.
  void add_gates();
  bool has_change_due(const Task& task);
  void make_change(Task& task, const ChangeGate::Due& due);
  bool make_changes(Task& task, int index, Queue& queue);
  Task& cut_part(const Task& task, int index, std::int64_t position, std::optional<std::int64_t> until);
  void shorten_room(Task& task, std::int64_t frames) const;

  const Plan& plan_;
  const StageInstances& instances_;
  const Chain& chain_;
  RunMemory& memory_;
  LiveValues& values_;
  const RunOptions& options_;
  std::function<void()> on_turn_passed_;
  Place place_;
  FirstFailure failure_;
  std::deque<std::deque<StageCall>> lanes_;
  std::vector<std::unique_ptr<Turn>> turns_;        ///< By call. Null where blocks need not take turns.
  std::vector<std::unique_ptr<ChangeGate>> gates_;  ///< By call. Null where there is no live parameter.
  std::vector<Task> parts_;  ///< By lane and call: the part of a block that the call is at. Empty if there is no gate.
  std::vector<Queue*> queues_in_flight_;  ///< By lane, on the GPU.
  ChainTimer timer_;
  GpuFaultLocator fault_locator_;
  GraphReplay graphs_;
  PinnedWindows* windows_ = nullptr;  ///< If the chain starts with the copy from a source that has them.
};

}  // namespace millrace
