// What the code that dechirps is told: the segments, which are settled in the plan, and the work of one call.
#pragma once

#include "lib/dsp/dechirp/chirp.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// Overlap-save: step s transforms `points` frames from s * hop, and keeps `hop` results after the first `lead`.
struct ChirpSegments {
  std::int64_t points = 1;
  std::int64_t hop = 1;
  std::int64_t lead = 0;
  std::int64_t elements = 1;

  MILLRACE_ANYWHERE constexpr std::int64_t trail() const { return points - hop - lead; }
};

/// The part of a block that has one tuning. Frames count from the first of the block's input or output.
struct ChirpStretch {
  Chirp chirp;
  std::int64_t in_first, in_end;  ///< All other input counts as zeros.
  std::int64_t out_first, out_end;
  std::int64_t first_step, steps;
};

/// Where a sweep of the GPU lies on the way to the bins and back.
enum class ChirpLeg : std::uint8_t { forward, filter, back };

struct ChirpJob {
  ChirpStretch stretch{};
  const void* in = nullptr;
  Complex<float>* out = nullptr;
  Complex<float>* scratch = nullptr;  ///< [step][point][element]
  const double* offsets = nullptr;    ///< Of each element's channel.
  const Complex<float>* roots = nullptr;
  bool has_gaps = false;
  FragmentArguments load;
};

}  // namespace millrace
