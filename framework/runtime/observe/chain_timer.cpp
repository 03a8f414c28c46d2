#include "runtime/observe/chain_timer.hpp"

#include <algorithm>

namespace millrace {

void ChainTimer::record_times(Task& task, int call, std::size_t member, const CpuTimes& cpu, bool takes_turns) {
  const auto add_slice = [&](Clock::time_point begin, double seconds, bool is_prepare) {
    if (timeline_ && seconds > 0)
      timeline_({chain_.stages[member], task.lane, task.sequence, begin, seconds, is_prepare});
  };
  if (gpu_) {
    const BlockRange& range = task.ranges[member];
    const GpuTimer::Measurement time = gpu_->measure(task.lane, call, std::max(range.in_frames, range.steps));
    task.busy_s[member] = time.busy_s;
    return add_slice(time.begin, time.seconds, false);
  }
  // Work that runs on all lanes at once takes that much less of the run's time.
  const int lanes = chain_.lanes_at_work;
  task.busy_s[member] = cpu.prepare.seconds / lanes + (cpu.process.seconds - cpu.waited_s) / (takes_turns ? 1 : lanes);
  add_slice(cpu.prepare.begin, cpu.prepare.seconds, true);
  add_slice(cpu.process.begin, cpu.process.seconds, false);
}

}  // namespace millrace
