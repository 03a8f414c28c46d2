// Finds out which stage's kernel was running when the GPU faulted or hung.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/execute/run_memory.hpp"

namespace millrace {

/// CUDA reports a fault in whichever call comes next. So the stream sets a flag in host memory before a stage's work
/// and clears it afterwards. That costs each block a few microseconds, so only users' stages have flags.
///
/// Threads: any thread may call, once it has been enabled. It has no lock.
class GpuFaultLocator {
 public:
  /// `stages` has the stage of each call of the chain. It stays disabled if the system refuses mapped memory.
  void enable(RunMemory& memory, std::vector<int> stages, int lanes) {
    stages_ = std::move(stages);
    lanes_ = lanes;
    flags_ = reinterpret_cast<std::uint32_t*>(
        memory.try_allocate_mapped(lanes * std::ssize(stages_) * std::int64_t{sizeof *flags_}));
  }
  bool is_enabled() const { return flags_ != nullptr; }

  void launch_flagged(int lane, int call, Work& work, Queue& queue) const {
    queue.write_word(&flag(lane, call), 1);
    queue.launch(work);
    queue.write_word(&flag(lane, call), 0);
  }

  /// Adds the flagged stages whose work the GPU has begun and not ended.
  void add_running_stages(std::vector<int>& stages) const {
    for (int call = 0; is_enabled() && call < std::ssize(stages_); ++call) {
      bool is_running = false;
      for (int lane = 0; lane < lanes_; ++lane)
        is_running |= std::atomic_ref(flag(lane, call)).load(std::memory_order_relaxed) != 0;
      if (is_running) stages.push_back(stages_[call]);
    }
  }

 private:
  std::uint32_t& flag(int lane, int call) const { return flags_[lane * stages_.size() + call]; }

  std::vector<int> stages_;
  int lanes_ = 0;
  std::uint32_t* flags_ = nullptr;
};

}  // namespace millrace
