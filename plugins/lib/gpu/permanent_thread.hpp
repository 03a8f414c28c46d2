// A thread that lasts as long as the process, for libraries that leak memory for each thread that calls them.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace millrace {

/// Runs `body` on that thread, waits for it, and rethrows what it throws. Any thread may call it: callers take turns at
/// the one job slot, under its mutex.
inline void on_permanent_thread(const std::function<void()>& body) {
  struct JobSlot {
    std::mutex mutex;
    std::condition_variable changed;
    std::packaged_task<void()> job;
  };
  static JobSlot* const slot = [] {
    auto* made = new JobSlot;
    std::thread([made] {
      for (std::unique_lock lock(made->mutex);; made->changed.notify_all()) {
        made->changed.wait(lock, [&] { return made->job.valid(); });
        std::exchange(made->job, {})();
      }
    }).detach();
    return made;
  }();
  std::unique_lock lock(slot->mutex);
  slot->changed.wait(lock, [] { return !slot->job.valid(); });
  slot->job = std::packaged_task<void()>(body);
  std::future<void> done = slot->job.get_future();
  slot->changed.notify_all();
  lock.unlock();
  done.get();
}

}  // namespace millrace
