// The transforms of FFT convolution on the CPU.
#pragma once

#include "lib/dsp/fir/taps_spectrum.hpp"

namespace millrace {

/// Convolves one row of an OverlapSave with the taps, in values of type W. Any number of threads may do that at once.
template <class W>
class SegmentConvolver {
 public:
  /// For W in double precision.
  SegmentConvolver(const OverlapSave& plan, TapSpan taps) : SegmentConvolver(plan) {
    take_spectrum(taps_spectrum<W>(taps, plan.points),
                  [](std::complex<double> bin) { return Bin{bin.real(), bin.imag()}; });
  }
  /// The same filter in another precision.
  template <class Other>
  explicit SegmentConvolver(const SegmentConvolver<Other>& other) : SegmentConvolver(other.plan_) {
    take_spectrum(other.spectrum_, with_precision<Bin, Complex<RealOf<Other>>>);
  }

  /// Half is for the samples and half for the bins. Real samples have one bin more than would fit their size.
  static std::int64_t scratch_bytes(std::int64_t points) { return 2 * (points + 16) * std::int64_t{sizeof(W)}; }
  /// The spectrum, and the twiddle factors, which the two directions share.
  static std::int64_t table_bytes(std::int64_t points) { return 2 * points * std::int64_t{sizeof(W)}; }
  /// The half of the scratch that is free once convolve has returned.
  void* spare_half(char* scratch) const { return scratch + scratch_bytes(plan_.points) / 2; }

  /// Returns the row's `points` results, which lie in the scratch. Values that are not finite count as zeros.
  template <class T>
  const W* convolve(const T* block, std::int64_t frames, std::int64_t row, const SegmentSummary<RealOf<T>>& segment,
                    char* scratch) const {
    const auto [filter, points, fresh] = plan_;
    W* const samples = reinterpret_cast<W*>(scratch);
    const std::int64_t first = plan_.first_frame(row);
    const std::int64_t count = std::min(frames, plan_.end_frame(row)) - first;
    if (segment.is_silent || count < points) std::fill_n(samples, points, W{});
    if (segment.is_silent) return samples;
    const T* const from = block + first * filter.elements + row % filter.elements;
    W* const to = samples + (first * filter.up - plan_.origin(row));
    for (std::int64_t i = 0; i < count; ++i) to[i * filter.up] = with_precision<W>(from[i * filter.elements]);
    if (!segment.is_finite) std::transform(samples, samples + points, samples, finite_part<W>);
    Bin* const bins = static_cast<Bin*>(spare_half(scratch));
    forward_.execute(samples, bins);
    for (std::size_t i = 0; i < spectrum_.size(); ++i) bins[i] = bins[i] * spectrum_[i];
    backward_.execute(bins, samples);
    return samples;
  }

 private:
  template <class>
  friend class SegmentConvolver;
  using Bin = Complex<RealOf<W>>;

  explicit SegmentConvolver(const OverlapSave& plan)
      : plan_(plan),
        forward_(FftLayout::plain(dtype_of_element<W>(), plan.points, false), 1),
        backward_(FftLayout::plain(dtype_of_element<W>(), plan.points, true), 1) {}

  template <class Bins, class Convert>
  void take_spectrum(const Bins& bins, Convert convert) {
    spectrum_.resize(bins.size());
    std::ranges::transform(bins, spectrum_.begin(), convert);
  }

  OverlapSave plan_;
  FftwPlan forward_;
  FftwPlan backward_;
  std::vector<Bin> spectrum_;
};

}  // namespace millrace
