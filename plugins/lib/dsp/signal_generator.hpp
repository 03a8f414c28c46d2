// Generates tones, pulses and Gaussian noise. Each sample depends only on its position, so blocks can be made in any
// order.
#pragma once

#include <cmath>
#include <vector>

#include "lib/dsp/phase.hpp"

namespace millrace {

struct Tone {
  Phase phase;
  double amplitude = 1;
  // The phase of a frame's first element, and the step from each element to the next, in radians.
  double offset = 0;
  double offset_step = 0;
  // The timing of pulses, in frames. A period of 0 means one pulse.
  double delay = 0;
  double width = INFINITY;
  double period = 0;
  // The parts of its samples in the first tile of frames.
  std::vector<double> real;
  std::vector<double> imaginary;
};

/// Time is cut into tiles of about a thousand samples, or of one frame if that is more. A tone's phase is worked out
/// exactly at the start of each tile, and comes from a table within it.
struct SignalGenerator {
  Dtype dtype;
  std::int64_t elements = 1;  ///< In a frame.
  std::vector<Tone> tones{};
  double deviation = 0;  ///< The standard deviation of each component of the noise.
  std::int64_t seed = 0;

  std::int64_t table_bytes() const;
  /// Must be called once, before generate.
  void fill_tables();
  /// Writes frames from `position` on. Returns how many values were saturated.
  std::int64_t generate(std::int64_t position, std::int64_t frames, void* out) const;
};

}  // namespace millrace
