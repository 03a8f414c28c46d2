// Takes delays out on the CPU: gathers each row from its own place, and turns the bins of its spectrum.
#pragma once

#include "lib/dsp/fft/delay_model.hpp"
#include "lib/dsp/fft/tiled_fft.hpp"
#include "lib/dsp/mixer.hpp"

namespace millrace {

/// Gathers `points` sums of one input, whose first sample is at `in`. The scaling must have a window.
template <class From, class T>
void gather_delayed(const From* in, std::int64_t inputs, const DelayWindows& windows, std::int64_t step,
                    std::int64_t shift, const InputScaling<RealOf<T>>& scaling, T* to) {
  constexpr int components = is_complex<T> ? 2 : 1;
  const std::int64_t points = windows.length / scaling.taps;
  const std::int64_t first = windows.first(step, shift);
  const std::int64_t low = windows.low(step, shift);
  const std::int64_t high = windows.high(step, shift);
  if (low == 0 && high == windows.length) {
    const auto* const from = reinterpret_cast<const RealOf<From>*>(in + first * inputs);
    vectorised(
        [&] { scaling.template apply_to_row<components>(from, inputs, reinterpret_cast<RealOf<T>*>(to), points); });
    return;
  }
  std::fill_n(to, points, T{});
  for (std::int64_t point = low; point < high; ++point) {
    T& sum = to[point % points];
    sum = sum + centred<T>(in[(first + point) * inputs], scaling.offset) * scaling.window[point * components];
  }
}

/// Writes a spectrum times its correction's phases. They are exact at the start of each piece, and come from a table
/// within it.
template <class R>
void turn_bins(const DelayCorrection& correction, const BinNumbers& numbers, std::span<const Complex<R>> bins,
               Complex<R>* out) {
  constexpr std::int64_t piece = 64;
  const std::int64_t length = std::ssize(bins);
  std::array<Complex<R>, piece> table;
  const Complex<double> rise = DelayCorrection{0, 0, correction.slope}.phasor<double>(1);
  Complex<double> phasor{1, 0};
  for (std::int64_t i = 0; i < std::min(piece, length); ++i, phasor = phasor * rise)
    table[i] = with_precision<Complex<R>>(phasor);
  for (std::int64_t first = 0, count = 0; first < length; first += count) {
    count = std::min(piece, (first < numbers.wrap ? numbers.wrap : length) - first);
    const Complex<R> base = correction.phasor<R>(numbers.at(first));
    vectorised([&] { rotate_frames(&bins[first], out + first, base, table.data(), count, 1); });
  }
}

}  // namespace millrace
