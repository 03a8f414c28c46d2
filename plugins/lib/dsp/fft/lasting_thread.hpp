#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace millrace {

/// Runs `body` on this library's one thread that never ends, and waits for it. Passes on what it throws.
inline void on_lasting_thread(const std::function<void()>& body) {
  struct Desk {
    std::mutex mutex;
    std::condition_variable changed;
    std::packaged_task<void()> job;
  };
  static Desk* const desk = [] {
    auto* made = new Desk;
    std::thread([made] {
      for (std::unique_lock lock(made->mutex);; made->changed.notify_all()) {
        made->changed.wait(lock, [&] { return made->job.valid(); });
        std::exchange(made->job, {})();
      }
    }).detach();
    return made;
  }();
  std::unique_lock lock(desk->mutex);
  desk->changed.wait(lock, [] { return !desk->job.valid(); });
  desk->job = std::packaged_task<void()>(body);
  std::future<void> done = desk->job.get_future();
  desk->changed.notify_all();
  lock.unlock();
  done.get();
}

}  // namespace millrace
