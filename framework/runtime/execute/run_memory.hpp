// All the memory of one run: its rings, the buffers of lanes and stages, the marks, the counters and mapped files.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "marks/marks.hpp"
#include "memory/ring.hpp"
#include "plan/plan.hpp"
#include "runtime/files/file_reader.hpp"
#include "runtime/observe/stage_counters.hpp"

namespace millrace {

/// Threads: it has no lock. It allocates only before the first block, for one thread at a time. After that any thread
/// may call the const functions, and use the marks, the counters and the file readers under their own rules.
class RunMemory {
 public:
  /// Allocates the rings. `gpu` may be null if the plan places nothing there. Without `mirror`, rings wrap by copying.
  RunMemory(const Plan& plan, Backend* gpu, bool mirror, const Log& log);

  Backend* gpu() const { return gpu_; }
  Backend& backend(Place place) const;
  /// The back end that is told which stage each thread is in, for its profiler.
  Backend& profiler() const { return backend(gpu_ != nullptr ? Place::gpu : Place::cpu); }
  const Ring& ring(int edge) const { return *rings_[edge]; }
  /// Whether the system refused to pin a ring, so that the run goes on with pageable memory.
  bool is_pinning_refused() const { return is_pinning_refused_; }
  /// Throws if the plan has managed memory, and the GPU has less than `bytes` free.
  void require_room_for_managed(std::int64_t bytes) const;

  /// The memory is zeroed, and lasts as long as this does.
  std::byte* allocate(MemorySpace space, std::int64_t bytes);
  std::byte* allocate(Place place, std::int64_t bytes) {
    return allocate(place == Place::gpu ? MemorySpace::device : MemorySpace::host, bytes);
  }
  /// For what a run can do without. Returns null if the system refuses.
  std::byte* try_allocate_mapped(std::int64_t bytes);
  /// The functions by which a stage gets memory and counters, and sets marks.
  StartServices services(int stage);

  /// Null unless the stage is a source whose files may be mapped.
  FileReader* file_reader(int stage) const { return file_readers_[stage].get(); }
  Marks& marks() { return marks_; }
  StageCounters& counters() { return counters_; }

 private:
  std::unique_ptr<Ring> make_ring(const Edge& edge, MemorySpace space, bool mirror) const;

  const Plan& plan_;
  Backend* gpu_;
  bool is_pinning_refused_ = false;
  std::vector<std::unique_ptr<Ring>> rings_;  ///< By edge. Null inside a chain.
  std::vector<std::unique_ptr<Memory>> buffers_;
  StageCounters counters_;  ///< After the buffers, which its queue copies between.
  Marks marks_{plan_};
  std::vector<std::unique_ptr<FileReader>> file_readers_;  ///< By stage.
};

}  // namespace millrace
