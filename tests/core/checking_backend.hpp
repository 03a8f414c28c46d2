#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backend/backend.hpp"

namespace millrace::testing {

/// What was asked of a back end's memory.
struct MemoryLog {
  struct Range {
    const std::byte* data;
    std::int64_t bytes;
    MemorySpace space;  ///< Of a prefetch: where to.
  };

  std::mutex mutex;
  std::vector<Range> allocations;
  std::vector<Range> prefetches;
  int pinned_windows = 0;
  int most_pinned_windows = 0;
};

struct CheckingOptions {
  std::uint64_t seed = 0;
  /// The back-end call with this number fails, counting from 0; -1 for none.
  std::int64_t failing_call = -1;
  /// Makes Queue::wait do nothing, to show that the tests would notice a missing one.
  bool ignore_waits = false;
  bool refuses_to_pin = false;
  std::int64_t free_bytes = INT64_MAX;
  MemoryLog* log = nullptr;
  /// Gets each window of a file once it is pinned. It may change the pages, or throw to refuse them.
  std::function<void(std::span<std::byte>)> on_pin{};
  std::atomic<int>* graphs_recorded = nullptr;
};

/// Acts as a GPU does: each queue has a thread that runs its work later, after random delays, so a
/// missing wait or a buffer reused early gives wrong data. It refuses to mirror some rings.
std::unique_ptr<Backend> make_checking_backend(const CheckingOptions& options);

}  // namespace millrace::testing
