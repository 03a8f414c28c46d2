// How long frames take from a source to a sink.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/clock.hpp"

namespace millrace {

/// A histogram of times in seconds, from a microsecond to an hour in steps of 4%.
class LatencyHistogram {
 public:
  void add(double seconds);
  void add(const LatencyHistogram& others);

  std::int64_t count() const { return count_; }
  double sum() const { return sum_; }
  double longest() const { return longest_; }
  /// The time that this share of the values, from 0 to 1, do not exceed.
  double percentile(double share) const;
  /// How many values are at most 2^octave microseconds.
  std::int64_t count_within(int octave) const;

 private:
  static constexpr int per_octave = 16;

  std::array<std::int64_t, 32 * per_octave> buckets_{};
  std::int64_t count_ = 0;
  double sum_ = 0;
  double longest_ = 0;
};

/// For each frame in one ring, the time at which a source gave the newest data that the frame was made from.
/// Latency counts from then. It belongs to the schedule, and so to the dispatcher's lock.
class SourceTimes {
 public:
  SourceTimes() { stamps_.reserve(capacity); }

  /// Gives the time `origin` to the frames from the last stamp up to `end`. No frame before `oldest` will be asked for.
  void stamp(std::int64_t end, Clock::time_point origin, std::int64_t oldest);
  /// Returns the clock's epoch if there is no stamp yet.
  Clock::time_point of(std::int64_t frame) const;

 private:
  static constexpr std::size_t capacity = 256;

  struct Stamp {
    std::int64_t end;
    Clock::time_point origin;
  };

  std::vector<Stamp> stamps_;
};

}  // namespace millrace
