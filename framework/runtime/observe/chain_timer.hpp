// Measures how long each stage of a chain is busy, on the CPU or the GPU, and feeds the timeline.
#pragma once

#include <optional>

#include "runtime/observe/gpu_timer.hpp"
#include "runtime/observe/timeline.hpp"
#include "runtime/schedule/task.hpp"

namespace millrace {

/// When a CPU stage's callbacks ran for one block.
struct CpuTimes {
  struct Interval {
    Clock::time_point begin;
    double seconds = 0;
  };

  Interval prepare;
  Interval process;
  double waited_s = 0;  ///< The part of `process` that a live source spent waiting for data.
};

/// Threads: on the CPU it has no state, so any number of workers may call at once. On the GPU only the driver calls.
class ChainTimer {
 public:
  /// `gpu` is null unless the chain is to be timed with GPU events. `timeline` may be empty, and must outlive this.
  ChainTimer(const Chain& chain, Backend* gpu, const TimelineCallback& timeline) : chain_(chain), timeline_(timeline) {
    if (gpu != nullptr) gpu_.emplace(*gpu, chain.calls, chain.lanes, static_cast<bool>(timeline));
  }

  /// Returns whether the lane's new block is to be timed with GPU events.
  bool begin_block(int lane) { return gpu_ && gpu_->begin_block(lane); }
  /// See GpuTimer::record_boundary.
  void record_boundary(int lane, int boundary, Queue& queue) {
    if (gpu_) gpu_->record_boundary(lane, boundary, queue);
  }
  /// Sets the busy time of one call of a task that has ended, and adds it to the timeline. Calls must come in order.
  /// `member` is where the call's stage stands in the chain. With `takes_turns`, it processes one block at a time.
  void record_times(Task& task, int call, std::size_t member, const CpuTimes& cpu, bool takes_turns);

 private:
  const Chain& chain_;
  const TimelineCallback& timeline_;
  std::optional<GpuTimer> gpu_;
};

}  // namespace millrace
