// FIR filtering on the CPU by FFT convolution. Results that the transform would spoil are summed directly: see
// fft_accuracy.hpp.
#pragma once

#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/fir/direct_fir.hpp"
#include "lib/dsp/fir/fft_accuracy.hpp"

namespace millrace {

/// The real or the imaginary parts of a polyphase bank, laid out for OverlapSaveFir: once for each component.
template <class R>
std::vector<R> overlap_save_bank(std::span<const std::complex<double>> bank, bool imaginary, int components) {
  std::vector<R> rows;
  rows.reserve(bank.size() * components);
  for (const std::complex<double> tap : bank)
    rows.insert(rows.end(), components, static_cast<R>(imaginary ? tap.imag() : tap.real()));
  return rows;
}

/// Filters elements of type T. Any number of threads may call filter at once, each with its own scratch.
template <class T>
class OverlapSaveFir {
 public:
  using R = RealOf<T>;

  /// `spectrum` is from taps_spectrum. It and the bank's taps must outlive this.
  OverlapSaveFir(const OverlapSave& plan, const CpuBank<R>& bank, const Complex<R>* spectrum)
      : plan_(plan),
        bank_(bank),
        spectrum_(spectrum),
        forward_(FftLayout::plain(dtype_of<R>().complex(), plan.points, false), 1),
        backward_(FftLayout::plain(dtype_of<R>().complex(), plan.points, true), 1) {}

  /// Filters the input that `accuracy` points at. `results` is scratch for 2 * points values, aligned for FFTW.
  void filter(const FftAccuracy<T>& accuracy, std::int64_t out_frames, T* out, Complex<R>* results) const {
    for (std::int64_t chunk = 0; chunk < accuracy.taps.chunks_in(accuracy.frames); ++chunk) {
      for (std::int64_t element = 0; element < plan_.filter.elements; ++element)
        accuracy.summarise_chunk(chunk, element);
    }
    for (std::int64_t row = 0; row < plan_.segments(out_frames) * plan_.filter.elements; ++row) {
      SegmentSummary segment = accuracy.segment(row, OneThread{});
      convolve(accuracy, row, segment, results);
      accuracy.add_inverse_error(results, segment, OneThread{});
      store_results(accuracy, row, segment, results, out_frames, out);
    }
  }

 private:
  void convolve(const FftAccuracy<T>& accuracy, std::int64_t row, SegmentSummary<R> segment,
                Complex<R>* samples) const {
    using Bin = Complex<R>;
    const auto [filter, points, fresh] = plan_;
    std::fill_n(samples, points, Bin{});
    if (segment.is_silent) return;
    const std::int64_t origin = plan_.origin(row);
    const std::int64_t end = std::min(accuracy.frames, plan_.end_frame(row));
    const T* const in = accuracy.in + row % filter.elements;
    for (std::int64_t frame = plan_.first_frame(row); frame < end; ++frame)
      samples[frame * filter.up - origin] = recast<Bin>(in[frame * filter.elements]);
    if (!segment.is_finite) std::transform(samples, samples + points, samples, finite_part<Bin>);
    Bin* const bins = samples + points;
    forward_.execute(samples, bins);
    for (std::int64_t i = 0; i < points; ++i) bins[i] = bins[i] * spectrum_[i];
    backward_.execute(bins, samples);
  }

  /// Takes a row's results from the scratch, or sums them directly where those are not accurate enough.
  void store_results(FftAccuracy<T> accuracy, std::int64_t row, SegmentSummary<R> segment, Complex<R>* scratch,
                     std::int64_t out_frames, T* output) const {
    const auto [filter, points, fresh] = plan_;
    const std::int64_t first = row / filter.elements * fresh;
    const std::int64_t element = row % filter.elements;
    const std::int64_t end = std::min(out_frames, (first + fresh + filter.down - 1) / filter.down);
    const Complex<R>* const results = scratch + points - fresh;
    T* const out = output + element;
    std::int64_t m = (first + filter.down - 1) / filter.down;
    // Ordinary data needs only this loop.
    for (; m < end && accuracy.is_surely_accurate(recast<T>(results[m * filter.down - first]), segment); ++m)
      out[m * filter.elements] = recast<T>(results[m * filter.down - first]);
    // A contiguous copy of the row's input. It is made where the bins were, when a direct sum first needs it.
    const std::int64_t first_frame = plan_.first_window(row);
    const T* input = nullptr;
    GroupSummary<R> group{};
    std::int64_t group_end = 0;
    for (; m < end; ++m) {
      const std::int64_t at = m * filter.down;
      T result = recast<T>(results[at - first]);
      if (!accuracy.is_surely_accurate(result, segment)) {
        if (at >= group_end) {
          const std::int64_t chunk = at / filter.up >> accuracy.taps.chunk_bits;
          group = accuracy.group(chunk, element);
          group_end = (chunk + 1) * accuracy.taps.chunk_frames() * filter.up;
        }
        if (!accuracy.accept(result, group, segment)) {
          if (input == nullptr) input = copy_input(accuracy, row, scratch + points);
          const auto [from, to] = accuracy.needed_taps(at / filter.up, group);
          result =
              direct_sum(at % filter.up * filter.span + from, input + (at / filter.up + from - first_frame), to - from);
        }
      }
      out[m * filter.elements] = result;
    }
  }

  const T* copy_input(const FftAccuracy<T>& accuracy, std::int64_t row, void* to) const {
    const std::int64_t first = plan_.first_window(row);
    const std::int64_t end = std::min(accuracy.frames, plan_.end_frame(row));
    T* const copy = static_cast<T*>(to);
    for (std::int64_t frame = first; frame < end; ++frame)
      copy[frame - first] = accuracy.in[frame * plan_.filter.elements + row % plan_.filter.elements];
    return copy;
  }

  /// The sum over `count` taps of the bank, from number `tap`.
  T direct_sum(std::int64_t tap, const T* in, std::int64_t count) const {
    constexpr int width = is_complex<T> ? 2 : 1;
    const auto with = [&](const R* taps) {
      return long_dot_product<width>(taps + tap * width, reinterpret_cast<const R*>(in), count * width);
    };
    const auto sum = with(bank_.real);
    if constexpr (is_complex<T>) {
      const auto other = bank_.imaginary != nullptr ? with(bank_.imaginary) : decltype(sum){};
      return {sum[0] - other[1], sum[1] + other[0]};
    } else {
      return sum[0];
    }
  }

  OverlapSave plan_;
  CpuBank<R> bank_;
  const Complex<R>* spectrum_;
  FftwPlan forward_;
  FftwPlan backward_;
};

}  // namespace millrace
