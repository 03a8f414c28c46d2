// What a run needs from the other ranks of an MPI job. framework/job implements it.
#pragma once

#include <cstdint>

namespace millrace {

struct Statistics;

/// Keeps a run's start and end in step with those of the other ranks. A call may wait, and throws if the job has
/// failed.
///
/// Threads: the run makes one call at a time, though not always on the same thread.
class RankSync {
 public:
  virtual ~RankSync() = default;
  /// The same on all ranks of the job. See mr_start.job.
  virtual std::uint64_t job_id() const = 0;
  /// Returns once every rank has called it.
  virtual void barrier() = 0;
  /// Called before the flushes. Rank 0 waits here until the others have written their parts of shared outputs.
  virtual void wait_for_parts(const Statistics& own) = 0;
  /// Where wait_for_parts stores how many frames of that sink's output are complete, or null. See mr_start.whole.
  virtual const std::int64_t* whole(int stage) = 0;
};

}  // namespace millrace
