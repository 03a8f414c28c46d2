#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PROBE_ANYWHERE __host__ __device__
#else
#define PROBE_ANYWHERE
#endif

namespace probes {

PROBE_ANYWHERE inline std::uint32_t mix(std::uint32_t a, std::uint32_t b) {
  const std::uint32_t sum = a * 2654435761U + b * 40503U + 1;
  return sum ^ (sum >> 15U);
}

/// A frame of 12 bytes, so that frames straddle the end of a ring. All zeros is the value 0.
struct Word {
  std::uint32_t a, b, c;

  PROBE_ANYWHERE static Word of(std::uint32_t value) { return {value * 5, value * 3, value}; }
  /// Changes if any part is wrong.
  PROBE_ANYWHERE std::uint32_t value() const { return c + 7 * (a - c * 5) + 11 * (b - c * 3); }
};

}  // namespace probes
