// The spectrum of a filter's taps, for FFT convolution on the CPU and the GPU.
#pragma once

#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/fir/design.hpp"

namespace millrace {

/// The transform of the taps over `points`, divided by that number. It is in double precision, so that it adds no error
/// of its own. With W as double, it takes the real parts and gives one side.
template <class W = Complex<double>>
std::vector<std::complex<double>> taps_spectrum(TapSpan taps, std::int64_t points) {
  const FftLayout layout = FftLayout::plain(dtype_of_element<W>(), points, false);
  const double scale = 1 / static_cast<double>(points);
  std::vector<W> padded(points);
  for (std::size_t i = 0; i < taps.size(); ++i)
    padded[i] = recast<W>(Complex<double>{taps[i].real(), taps[i].imag()} * scale);
  std::vector<std::complex<double>> spectrum(layout.out.length);
  FftwPlan(layout, 1).execute(padded.data(), spectrum.data());
  return spectrum;
}

}  // namespace millrace
