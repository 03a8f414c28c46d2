// The twiddle factors of RegisterFft, worked out on the host in double precision.
#pragma once

#include <numbers>
#include <vector>

#include "lib/dsp/complex.hpp"
#include "lib/dsp/fft/fft_passes.hpp"

namespace millrace {

/// exp(-2 pi j * part / whole)
inline Complex<float> root_of_unity(std::int64_t part, std::int64_t whole) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(part % whole) / static_cast<double>(whole);
  return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
}

/// One value for each point. Each prime factor f joins f transforms of some length n, and value i * n + k multiplies
/// bin k of the i-th of them, so neighbouring threads load neighbouring values. For powers of two the radices make no
/// difference, and a long table serves for shorter transforms too.
inline std::vector<Complex<float>> twiddle_table(const FftPasses& passes) {
  std::vector<Complex<float>> roots(passes.length());
  for (int pass = 0; pass < passes.count; ++pass) {
    for (std::int64_t joined = passes.done(pass + 1); joined > passes.done(pass);) {
      const std::int64_t part = joined / smallest_factor(static_cast<int>(joined / passes.done(pass)));
      for (std::int64_t i = part; i < joined; ++i) roots[i] = root_of_unity(i / part * (i % part), joined);
      joined = part;
    }
  }
  return roots;
}

}  // namespace millrace
