// Follows the time at which frames were read from ring to ring, to measure each sink's latency.
#pragma once

#include <map>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/observe/latency.hpp"

namespace millrace {

/// The schedule owns it, and calls it as blocks retire. It has no lock of its own.
class LatencyTracker {
 public:
  explicit LatencyTracker(const Plan& plan);

  /// When a source gave the last of the frames that go with `frame` of a stage's first input.
  Clock::time_point read_time(const PlannedStage& stage, std::int64_t frame) const;
  /// An edge's new frames, up to `end`, date from `read`. Those before `oldest` will not be asked for again.
  void stamp(int edge, std::int64_t end, Clock::time_point read, std::int64_t oldest) {
    edges_[edge].stamp(end, read, oldest);
  }
  /// A sink has just finished with frames that date from `read`.
  void record(int sink, Clock::time_point read);

  const std::map<int, LatencyHistogram>& by_sink() const { return sinks_; }

 private:
  std::vector<SourceTimes> edges_;
  std::map<int, LatencyHistogram> sinks_;
};

}  // namespace millrace
