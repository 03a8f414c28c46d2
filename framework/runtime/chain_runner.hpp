#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/gpu_timer.hpp"
#include "runtime/storage.hpp"
#include "runtime/task.hpp"

namespace millrace {

/// Carries out the tasks of one chain, on any back end. Tasks on different lanes may run at once.
class ChainRunner {
 public:
  /// With `poison`, each output is filled with 0xff bytes (NaN) before its stage writes it.
  ChainRunner(const Plan& plan, int chain, Storage& storage, bool poison);

  /// Puts the block's work on the queue.
  void issue(Task& task, Queue& queue);
  /// Once the queue has done that work: fills in the task's results.
  void collect(Task& task);
  /// Marks the task as failed for a reason that no one stage is known to have caused.
  void blame_chain(Task& task, const std::string& reason);

 private:
  /// One stage on one lane.
  struct Call final : Work {
    void run(void* stream) noexcept override;

    ChainRunner* runner = nullptr;
    const PlannedStage* stage = nullptr;
    std::vector<mr_port> ports;  ///< Inputs, then outputs.
    std::vector<const mr_port*> pointers;
    std::vector<std::pair<std::vector<mr_mark>, std::vector<const mr_mark*>>> marks;  ///< By input.
    mr_block block{};
    std::int64_t sequence = 0;
    double busy_s = 0;
    double waited_s = 0;
    bool ended = false;
    std::optional<std::string> error;
  };

  /// Keeps the blocks of a stage in order across lanes: on the host for issuing, on the queues for running.
  struct Turn {
    std::mutex mutex;
    std::condition_variable passed;
    std::int64_t next = 0;
    std::unique_ptr<Event> previous;
  };

  void add_lane(Storage& storage);
  bool aim(Call& call, const Task& task, std::size_t index) const;
  void issue_stage(Task& task, std::size_t index, Queue& queue);
  void settle_rings(const Task& task, const Call& call, Queue& queue) const;
  void fail_from(std::int64_t sequence);

  const Plan& plan_;
  const Chain& chain_;
  Storage& storage_;
  Place place_;
  bool poison_;
  std::deque<std::vector<Call>> lanes_;
  std::vector<std::unique_ptr<Turn>> turns_;  ///< Null where the stage is stateless.
  std::optional<GpuTimer> timer_;
  std::atomic<std::int64_t> first_failed_ = INT64_MAX;
};

}  // namespace millrace
