// Puts a polyphase bank in the forms that the GPU's FIR kernels read.
#pragma once

#include "lib/dsp/fir/fir_job.hpp"
#include "lib/dsp/fir/taps_spectrum.hpp"

namespace millrace {

/// The table of TiledFir: see DirectLayout.
inline std::vector<std::complex<double>> tiled_taps(TapSpan bank, const FirShape& filter, const DirectLayout& layout) {
  const std::int64_t pieces = layout.depth / layout.packed + 1;
  std::vector<std::complex<double>> table(pieces * layout.used_phases * filter.produce * layout.packed);
  for (int branch = 0; branch < filter.produce; ++branch) {
    const int padding = filter.padding(branch);
    const TapSpan taps =
        bank.subspan(std::int64_t{filter.row(branch)} * filter.span() + padding, filter.span() - padding);
    for (std::int64_t i = 0; i < std::ssize(taps); ++i) {
      const std::int64_t depth = i / filter.consume;
      const std::int64_t piece = (depth / layout.packed * layout.used_phases + i % filter.consume) * filter.produce;
      table[(piece + branch) * layout.packed + depth % layout.packed] = taps[i];
    }
  }
  return table;
}

/// The spectrum of each branch's taps, placed so that a window's result lies at the window's first frame.
inline std::vector<std::complex<double>> branch_spectra(TapSpan bank, const FirShape& filter, int points) {
  std::vector<std::complex<double>> spectra;
  for (int branch = 0; branch < filter.produce; ++branch) {
    std::vector<std::complex<double>> turned(points);
    for (int i = 0; i < filter.span(); ++i)
      turned[(points - i) % points] = bank[std::int64_t{filter.row(branch)} * filter.span() + i];
    const auto spectrum = taps_spectrum(turned, points);
    spectra.insert(spectra.end(), spectrum.begin(), spectrum.end());
  }
  return spectra;
}

}  // namespace millrace
