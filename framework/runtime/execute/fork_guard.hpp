// Keeps a child of fork from using its parent's pipeline, whose threads it does not have.
#pragma once

#include <pthread.h>

#include <atomic>
#include <new>

#include "config/problem.hpp"

namespace millrace {

/// Remembers the process that made it. Any thread may call.
///
/// It counts forks instead of calling getpid, since that system call would be a third of the cost of each loan.
class ForkGuard {
 public:
  ForkGuard() {
    [[maybe_unused]] static const bool is_counting = [] {
      if (pthread_atfork(nullptr, nullptr, [] { ++forks; }) != 0) throw std::bad_alloc();
      return true;
    }();
  }

  bool is_same_process() const { return forks.load(std::memory_order_relaxed) == forks_when_made_; }
  void check() const {
    if (!is_same_process()) throw ConfigError("the pipeline belongs to the parent of this process");
  }

 private:
  /// Rises only in a child.
  static inline std::atomic<int> forks = 0;
  int forks_when_made_ = forks;
};

}  // namespace millrace
