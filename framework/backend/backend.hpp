// All that the runtime needs of a machine: memory, queues and events. Failures are exceptions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "memory/memory.hpp"

namespace millrace {

/// Kernels can reach `mapped` and `managed` memory at the host's address for it.
enum class MemorySpace : std::uint8_t { host, pinned, mapped, managed, device };

/// A point in a queue. Recording it again does not change waits that are already queued.
class Event {
 public:
  virtual ~Event() = default;
  /// Never blocks. Throws after a device fault.
  virtual bool done() = 0;
  /// Both events must be timed, and done. The result is negative if `earlier` was in fact later.
  virtual double seconds_since(Event& earlier) = 0;
};

/// One call of a stage, which a queue makes with its stream.
class Work {
 public:
  virtual ~Work() = default;
  virtual void run(void* stream) noexcept = 0;
};

/// Recorded work, which any queue of its back end can replay.
class Graph {
 public:
  virtual ~Graph() = default;
};

/// Work that happens in order, but perhaps only after these functions have returned. On CUDA it is a stream.
/// One thread at a time may use a queue.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual void launch(Work& work) = 0;
  virtual void copy(void* to, const void* from, std::int64_t bytes) = 0;
  virtual void fill(void* to, int byte, std::int64_t bytes) = 0;
  virtual void record(Event& event) = 0;
  /// Holds back later work until the event is done. An event never recorded is done.
  virtual void wait(Event& event) = 0;
  /// Whether all its work is done. Never blocks. Throws after a device fault.
  virtual bool is_idle() = 0;
  /// Blocks until all work is done. Not for the data path.
  virtual void finish() = 0;

  /// Records what `body` queues, without running it. Null if this back end cannot.
  virtual std::unique_ptr<Graph> capture(const std::function<void()>& /*body*/) { return nullptr; }
  virtual void replay(Graph& /*graph*/) {}
  /// Moves managed memory to the device, or else to the host.
  virtual void prefetch(const void* /*data*/, std::int64_t /*bytes*/, bool /*to_device*/) {}

  /// Stores to a word of mapped memory, where the host can read it even after a fault. Does nothing if it cannot.
  virtual void write_word(std::uint32_t* /*word*/, std::uint32_t /*value*/) {}

  /// Its cudaStream_t, if it has one.
  virtual void* stream() { return nullptr; }
  /// Holds back later work until what is now on a stream of the embedding program's is done. See mr_loan.
  virtual void wait_for_stream(void* /*stream*/) {}
};

/// The CPU, or one GPU. Any thread may call, once it has attached.
class Backend {
 public:
  virtual ~Backend() = default;
  /// Makes this the calling thread's device. Each thread calls it before it uses the back end, its queues or its
  /// events.
  virtual void attach() = 0;
  /// For a thread of the embedding program: attaches it only for the time of `body`.
  virtual void run_attached(const std::function<void()>& body) {
    attach();
    body();
  }
  virtual std::unique_ptr<Memory> allocate(MemorySpace space, std::int64_t bytes) = 0;
  /// Allocates at least `bytes`, mapped twice in a row. Only the first `reach` bytes of the second copy will be used.
  /// Returns null if the system refuses.
  virtual std::unique_ptr<Memory> mirror(MemorySpace space, std::int64_t bytes, std::int64_t reach) = 0;
  /// Pins a file's pages for as long as the result lives, so that queues can copy from them. Throws if it is refused.
  virtual std::unique_ptr<Memory> pin_read_only(std::unique_ptr<Memory> pages) { return pages; }
  virtual std::unique_ptr<Queue> make_queue() = 0;
  virtual std::unique_ptr<Event> make_event(bool timed) = 0;
  /// Blocks until the device is idle. Not for the data path.
  virtual void finish() = 0;
  virtual std::int64_t free_bytes() { return INT64_MAX; }
  /// Names what the calling thread does from here to end_range, for a profiler. Needs no attach.
  virtual void begin_range(const char* /*name*/) {}
  virtual void end_range() {}
};

}  // namespace millrace
