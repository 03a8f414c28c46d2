#pragma once

#include <millrace/plugin.h>

#include <cmath>
#include <cstdint>
#include <millrace/stage/stream.hpp>

namespace millrace {

/// The true time and frequency of a stream's frames, up to its next capture. See mr_timebase for the fields.
struct Timebase : mr_timebase {
  Timebase() : Timebase(Stream{}) {}
  explicit Timebase(const mr_timebase& abi) : mr_timebase(abi) {}
  /// At the stream's start.
  explicit Timebase(const Stream& stream) : mr_timebase{} {
    size = MR_TIMEBASE_SIZE;
    time_ns = start_ns = stream.start_ns;
    frame_rate = stream.frame_rate;
    center_frequency = stream.center_frequency;
  }

  /// The number that a frame would have if none had been left out.
  double index_of(std::int64_t frame) const { return static_cast<double>(frame) + skipped; }
  /// Since the stream's start. The rate must be known.
  double seconds_of(std::int64_t frame) const { return index_of(frame) / frame_rate; }
  /// Since 1970 UTC; 0 if unknown.
  std::int64_t time_ns_of(std::int64_t frame) const {
    return time_ns_after(static_cast<long double>(frame - position));
  }
  /// Of the moment that lies this many frames after `position`.
  std::int64_t time_ns_after(long double frames) const {
    if (frames == 0 || time_ns == 0) return time_ns;
    if (frame_rate <= 0) return 0;
    const long double ns = static_cast<long double>(time_ns) + std::round(frames / frame_rate * 1e9L);
    return std::abs(ns) < 8.8e18L ? static_cast<std::int64_t>(ns) : 0;
  }
};

}  // namespace millrace
