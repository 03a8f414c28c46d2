#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "marks/marks.hpp"
#include "memory/ring.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// A stage's own counter.
struct StageCounter {
  int stage = 0;
  std::string name;
  std::string warning;
  std::int64_t* on_gpu = nullptr;   ///< If set, `count` is a copy of this.
  std::int64_t* landing = nullptr;  ///< Where it is copied to while the run goes on.
  std::int64_t count = 0;
};

/// All the memory of one run. Nothing but marks is added once blocks flow.
class RunMemory {
 public:
  /// `gpu` may be null if the plan places nothing there. With `mirror` false, rings wrap by copying.
  RunMemory(const Plan& plan, Backend* gpu, bool mirror, const Log& log);

  Backend& backend(Place place) const;
  /// The one whose profiler is told what each thread does.
  Backend& profiled() const { return backend(gpu_ != nullptr ? Place::gpu : Place::cpu); }
  const Ring& ring(int edge) const { return *rings_[edge]; }
  std::byte* allocate(MemorySpace space, std::int64_t bytes);
  std::byte* allocate(Place place, std::int64_t bytes) {
    return allocate(place == Place::gpu ? MemorySpace::device : MemorySpace::host, bytes);
  }

  /// For what a run can do without. Null if the system refuses it.
  std::byte* try_mapped(std::int64_t bytes);

  bool is_pinning_refused() const { return is_pinning_refused_; }
  /// Throws if the plan has managed memory, and the GPU has less than this free.
  void require_room_for_managed(std::int64_t bytes) const;

  /// What a stage may ask for while it starts.
  StartServices services(int stage);

  Marks& marks() { return marks_; }
  std::deque<StageCounter>& counters() { return counters_; }
  /// Copies the counters that lie on the GPU to the host, and waits for that.
  void fetch_counters();
  /// Does not wait: takes the copies that the last call asked for, and asks again.
  void refresh_counters();

 private:
  std::unique_ptr<Ring> make_ring(const Edge& edge, MemorySpace space, bool mirror) const;

  const Plan& plan_;
  Backend* gpu_;
  bool is_pinning_refused_ = false;
  std::vector<std::unique_ptr<Ring>> rings_;
  std::vector<std::unique_ptr<Memory>> memory_;
  std::deque<StageCounter> counters_;
  std::unique_ptr<Queue> queue_;
  Marks marks_{plan_};
};

}  // namespace millrace
