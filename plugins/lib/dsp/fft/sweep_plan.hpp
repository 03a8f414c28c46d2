// Chooses how the GPU's kernels do a transform: in one sweep through memory or two, and with what radices and tiles.
#pragma once

#include <string>
#include <vector>

#include "lib/dsp/fft/fft_job.hpp"
#include "lib/dsp/fft/fft_layout.hpp"

namespace millrace {

/// The shared memory of a block on Turing, which has the least.
constexpr int least_shared_bytes = 64 << 10;

struct SweepPlan {
  FftPasses passes;
  FftTile tile;
  FftInputShape in;
  FftOutputShape out;

  int shared_bytes() const { return tile.rows * tile.pitch * int{sizeof(Complex<float>)}; }
  /// The complex values that a step gives.
  std::int64_t width() const { return out.rows_per_step / out.firsts * out.bins; }
  /// The source of `struct Plan`.
  std::string definition() const;

  /// The tables of FftJob that go by these names. They are empty if the sweep needs none.
  std::vector<Complex<float>> unpacking_roots() const;
  std::vector<Complex<float>> sweep_roots() const;
  /// The size of all three tables.
  std::int64_t table_bytes() const;
};

/// The shapes of whole rows, with nothing chosen.
SweepPlan whole_rows(const FftLayout& layout);

/// Empty if the kernels cannot do the transform, which does not depend on `shared_bytes`.
std::vector<SweepPlan> plan_sweeps(const FftLayout& layout, int shared_bytes);

}  // namespace millrace
