// Threshold detection on the CPU.
#pragma once

#include <span>

#include "lib/dsp/detect/detector.hpp"

namespace millrace {

/// Writes the events of a block in order, on the CPU, and returns how many there are.
template <class T>
std::int64_t find_events(Detector detector, std::span<const T> in, std::int64_t position, DetectedEvent* events) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < std::ssize(in); ++i) {
    if (detector.is_event(in.data(), i)) events[count++] = detector.event(in.data(), i, position);
  }
  return count;
}

}  // namespace millrace
