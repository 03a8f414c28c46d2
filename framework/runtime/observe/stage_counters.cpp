#include "runtime/observe/stage_counters.hpp"

#include <algorithm>
#include <atomic>

namespace millrace {

void StageCounters::refresh() {
  if (std::ranges::none_of(counters_, &Counter::staging) || !queue_->is_idle()) return;
  for (Counter& counter : counters_) {
    if (counter.staging == nullptr) continue;
    std::atomic_ref(counter.count).store(*counter.staging, std::memory_order_relaxed);
    queue_->copy(counter.staging, counter.on_gpu, sizeof counter.count);
  }
}

void StageCounters::fetch() {
  for (Counter& counter : counters_) {
    if (counter.on_gpu == nullptr) continue;
    std::int64_t count = 0;
    queue_->copy(&count, counter.on_gpu, sizeof count);
    queue_->finish();
    std::atomic_ref(counter.count).store(count, std::memory_order_relaxed);
  }
}

void StageCounters::add_to(Statistics& statistics) {
  for (Counter& counter : counters_)
    statistics.stages[counter.stage].add({counter.name, std::atomic_ref(counter.count).load(), counter.warning});
}

}  // namespace millrace
