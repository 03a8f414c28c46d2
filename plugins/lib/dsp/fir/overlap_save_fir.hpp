// FIR filtering on the CPU by FFT convolution. Results that the transform would spoil are summed directly: see
// fft_accuracy.hpp.
#pragma once

#include <optional>

#include "lib/dsp/fir/design.hpp"
#include "lib/dsp/fir/direct_fir.hpp"
#include "lib/dsp/fir/segment_convolver.hpp"
#include "lib/dsp/rounding.hpp"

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
///
/// Where a row in single precision needs many direct sums, as at the start of a long low-pass, it is convolved again in
/// double precision. That leaves direct sums only for windows that are 2^29 times quieter still, or are not finite.
template <class T>
class OverlapSaveFir {
 public:
  using R = RealOf<T>;

  /// The bank's taps must outlive this.
  OverlapSaveFir(const OverlapSave& plan, const CpuBank<R>& bank, TapSpan taps)
      : plan_(plan), bank_(bank), precise_(plan, taps) {
    if constexpr (is_single) single_.emplace(precise_);
  }

  static std::int64_t scratch_bytes(std::int64_t points) {
    return Convolver::scratch_bytes(points) + (is_single ? PreciseConvolver::scratch_bytes(points) : 0);
  }
  static std::int64_t table_bytes(std::int64_t points) {
    return Convolver::table_bytes(points) + (is_single ? PreciseConvolver::table_bytes(points) : 0);
  }

  /// Filters the input that `accuracy` points at. The scratch is aligned for FFTW.
  void filter(const FftAccuracy<T>& accuracy, std::int64_t out_frames, T* out, char* scratch) const {
    if (!is_fft_quicker(plan_, out_frames)) return sum_directly(accuracy, out_frames, out, scratch);
    for (std::int64_t chunk = 0; chunk < accuracy.taps.chunks_in(accuracy.frames); ++chunk) {
      for (std::int64_t element = 0; element < plan_.filter.elements; ++element)
        accuracy.summarise_chunk(chunk, element);
    }
    for (std::int64_t row = 0; row < plan_.segments(out_frames) * plan_.filter.elements; ++row)
      filter_row(accuracy, row, out_frames, out + row % plan_.filter.elements, scratch);
  }

 private:
  static constexpr bool is_single = sizeof(R) == 4;
  using Precise = std::conditional_t<is_complex<T>, Complex<double>, double>;
  using Convolver = SegmentConvolver<T>;
  using PreciseConvolver = SegmentConvolver<Precise>;
  /// Convolving in double precision takes about as long as this many terms of direct sums, for each point.
  static constexpr std::int64_t terms_per_point = 64;

  const Convolver& convolver() const {
    if constexpr (is_single) {
      return *single_;
    } else {
      return precise_;
    }
  }

  /// For a block that is far shorter than a segment, as a slow live source gives.
  void sum_directly(const FftAccuracy<T>& accuracy, std::int64_t out_frames, T* out, char* scratch) const {
    const auto [filter, points, fresh] = plan_;
    for (std::int64_t row = 0; row < plan_.segments(out_frames) * filter.elements; ++row) {
      const T* const input = copy_input(accuracy, row, scratch);
      const std::int64_t first = row / filter.elements * fresh;
      const std::int64_t end = std::min(out_frames, divide_up(first + fresh, filter.down));
      for (std::int64_t m = divide_up(first, filter.down); m < end; ++m) {
        const std::int64_t at = m * filter.down;
        const std::int64_t frame = at / filter.up;
        out[m * filter.elements + row % filter.elements] =
            direct_sum(at % filter.up * filter.span, input + (frame - plan_.first_window(row)),
                       std::min(filter.span, accuracy.frames - frame));
      }
    }
  }

  void filter_row(const FftAccuracy<T>& accuracy, std::int64_t row, std::int64_t out_frames, T* out,
                  char* scratch) const {
    const auto [filter, points, fresh] = plan_;
    SegmentSummary<R> segment = accuracy.segment(row, OneThread{});
    const T* const results = convolver().convolve(accuracy.in, accuracy.frames, row, segment, scratch);
    accuracy.add_inverse_error(results, segment, OneThread{});

    const std::int64_t first = row / filter.elements * fresh;
    const std::int64_t end = std::min(out_frames, divide_up(first + fresh, filter.down));
    const std::int64_t shift = points - fresh - first;
    std::int64_t m = divide_up(first, filter.down);
    // Ordinary data needs only this loop.
    if (segment.is_uniform && (segment.is_signed || !accuracy.taps.keeps_sign)) {
      for (; m < end; ++m) out[m * filter.elements] = results[m * filter.down + shift];
    }
    // A contiguous copy of the row's input, which is made when a direct sum first needs it.
    const T* input = nullptr;
    const std::int64_t first_frame = plan_.first_window(row);
    const Precise* precise = nullptr;
    std::int64_t terms = 0;
    GroupSummary<R> group{};
    std::int64_t group_end = 0;
    for (; m < end; ++m) {
      const std::int64_t at = m * filter.down;
      if (is_single && precise == nullptr && terms > terms_per_point * points) {
        precise =
            precise_.convolve(accuracy.in, accuracy.frames, row, segment, scratch + Convolver::scratch_bytes(points));
        segment.least_level *= R{0x1p-29};
        segment.least_result *= R{0x1p-29};
      }
      T result = precise != nullptr ? with_precision<T>(precise[at + shift]) : results[at + shift];
      if (!accuracy.is_surely_accurate(result, segment)) {
        if (at >= group_end) {
          const std::int64_t chunk = at / filter.up >> accuracy.taps.chunk_bits;
          group = accuracy.group(chunk, row % filter.elements);
          group_end = (chunk + 1) * accuracy.taps.chunk_frames() * filter.up;
        }
        if (!accuracy.accept(result, group, segment)) {
          if (input == nullptr) input = copy_input(accuracy, row, convolver().spare_half(scratch));
          const auto [from, to] = accuracy.needed_taps(at / filter.up, group);
          result =
              direct_sum(at % filter.up * filter.span + from, input + (at / filter.up + from - first_frame), to - from);
          terms += to - from;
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
  PreciseConvolver precise_;
  std::optional<Convolver> single_;
};

}  // namespace millrace
