#include <array>
#include <millrace/stage.hpp>

#include "filter/fir.hpp"
#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/fir/direct_sums.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

constexpr int together = 4;

class FirCpu : public Fir {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    setup.scratch(std::max(2 * long_filter_.points, filter_.elements) * dtype_.complex().bytes());
  }

  void start(Start& start) {
    choose_method(start);
    if (uses_fft()) {
      start_fft(start);
      forward_ = std::make_unique<FftwPlan>(transform(false), 1);
      backward_ = std::make_unique<FftwPlan>(transform(true), 1);
    }
    // Beside the transforms, direct sums take one element at a time.
    width_ = (uses_fft() ? 1 : filter_.elements) * dtype_.components();
    taps_ = upload_bank(start, [](std::complex<double> tap) { return tap.real(); });
    if (has_complex_taps()) imaginary_taps_ = upload_bank(start, [](std::complex<double> tap) { return tap.imag(); });
  }

  void process(CpuBlock block) const {
    with_float_type(
        dtype_, [&]<class T>(T) { vectorised([&] { uses_fft() ? by_fft<T>(block) : directly<RealOf<T>>(block); }); });
  }

 private:
  const void* upload_bank(Start& start, double (*part)(std::complex<double>)) {
    std::vector<double> parts;
    std::ranges::transform(bank(), std::back_inserter(parts), part);
    std::vector<std::complex<double>> rows;
    if (uses_fft()) {
      for (const double tap : parts) rows.insert(rows.end(), width_, tap);
    } else {
      for (std::int64_t row = 0; row < filter_.up; ++row)
        append_row(std::span(parts).subspan(row * filter_.span, filter_.span), width_, rows);
    }
    row_length_ = std::ssize(rows) / filter_.up;
    return upload_as(dtype_.real(), rows, start);
  }

  template <class R>
  void directly(const CpuBlock& block) const {
    const auto [up, down, span, elements] = filter_;
    const std::int64_t width = width_;
    const std::int64_t frames_on = down / up;
    const std::int64_t phases_on = down % up;
    const R* in = block.in<R>().data();
    R* out = block.out<R>().data();
    R* const other = block.scratch<R>();
    std::int64_t left = block.output().frames;
    if (up == 1 && imaginary_taps_ == nullptr && is_dot_product(span, width)) {
      for (; left >= together; left -= together, in += together * down * width, out += together * width)
        dot_products<together>(static_cast<const R*>(taps_), in, down * width, span, width, out);
    }
    for (std::int64_t frame = 0, phase = 0; left > 0; --left, out += width) {
      const std::int64_t row = phase * row_length_;
      weigh_frames(static_cast<const R*>(taps_) + row, in + frame * width, span, width, out);
      if (imaginary_taps_ != nullptr) {
        weigh_frames(static_cast<const R*>(imaginary_taps_) + row, in + frame * width, span, width, other);
        for (std::int64_t i = 0; i < width; i += 2) {
          out[i] -= other[i + 1];
          out[i + 1] += other[i];
        }
      }
      phase += phases_on;
      frame += frames_on + (phase >= up ? 1 : 0);
      phase -= phase >= up ? up : 0;
    }
  }

  template <class T>
  void by_fft(const CpuBlock& block) const {
    const Exactness<T> rules = exactness<T>(block);
    for (std::int64_t chunk = 0; chunk < rules.taps.chunks_in(rules.frames); ++chunk) {
      for (std::int64_t element = 0; element < filter_.elements; ++element) rules.sum_up_chunk(chunk, element);
    }
    auto* const results = block.scratch<Complex<RealOf<T>>>();
    for (std::int64_t row = 0; row < long_filter_.segments(block.output().frames) * filter_.elements; ++row) {
      SegmentSummary segment = rules.segment(row, OneThread{});
      convolve(rules, row, segment, results);
      rules.allow_for(results, segment, OneThread{});
      store_results(block, rules, row, segment);
    }
  }

  template <class T, class R>
  void convolve(const Exactness<T>& rules, std::int64_t row, SegmentSummary<R> segment, Complex<R>* samples) const {
    using Bin = Complex<R>;
    const auto [filter, points, fresh] = long_filter_;
    std::fill_n(samples, points, Bin{});
    if (segment.is_silent) return;
    const std::int64_t origin = long_filter_.origin(row);
    const std::int64_t end = std::min(rules.frames, long_filter_.end_frame(row));
    const T* const in = rules.in + row % filter.elements;
    for (std::int64_t frame = long_filter_.first_frame(row); frame < end; ++frame)
      samples[frame * filter.up - origin] = recast<Bin>(in[frame * filter.elements]);
    if (!segment.is_finite) std::transform(samples, samples + points, samples, finite_part<Bin>);
    Bin* const bins = samples + points;
    forward_->execute(samples, bins);
    for (std::int64_t i = 0; i < points; ++i) bins[i] = bins[i] * static_cast<const Bin*>(spectrum_)[i];
    backward_->execute(bins, samples);
  }

  /// Takes a row's results from the scratch, or sums them directly where those will not do.
  template <class T, class R>
  void store_results(const CpuBlock& block, Exactness<T> rules, std::int64_t row, SegmentSummary<R> segment) const {
    const auto [filter, points, fresh] = long_filter_;
    const std::int64_t first = row / filter.elements * fresh;
    const std::int64_t element = row % filter.elements;
    const std::int64_t end = std::min(block.output().frames, (first + fresh + filter.down - 1) / filter.down);
    const Complex<R>* const results = block.scratch<Complex<R>>() + points - fresh;
    T* const out = block.out<T>().data() + element;
    std::int64_t m = (first + filter.down - 1) / filter.down;
    // Ordinary data needs only this loop.
    for (; m < end && rules.is_plain(recast<T>(results[m * filter.down - first]), segment); ++m)
      out[m * filter.elements] = recast<T>(results[m * filter.down - first]);
    // The row's input, side by side. It goes where the bins were, once a direct sum needs it.
    const std::int64_t first_frame = long_filter_.first_window(row);
    const T* input = nullptr;
    GroupSummary<R> group{};
    std::int64_t group_end = 0;
    for (; m < end; ++m) {
      const std::int64_t at = m * filter.down;
      T result = recast<T>(results[at - first]);
      if (!rules.is_plain(result, segment)) {
        if (at >= group_end) {
          const std::int64_t chunk = at / filter.up >> rules.taps.chunk_bits;
          group = rules.group(chunk, element);
          group_end = (chunk + 1) * rules.taps.chunk_frames() * filter.up;
        }
        if (!rules.settle(result, group, segment)) {
          if (input == nullptr) input = copy_input(rules, row, block.scratch<Complex<R>>() + points);
          const auto [from, to] = rules.needed_taps(at / filter.up, group);
          result =
              direct_sum(at % filter.up * filter.span + from, input + (at / filter.up + from - first_frame), to - from);
        }
      }
      out[m * filter.elements] = result;
    }
  }

  template <class T>
  const T* copy_input(const Exactness<T>& rules, std::int64_t row, void* room) const {
    const std::int64_t first = long_filter_.first_window(row);
    const std::int64_t end = std::min(rules.frames, long_filter_.end_frame(row));
    T* const copy = static_cast<T*>(room);
    for (std::int64_t frame = first; frame < end; ++frame)
      copy[frame - first] = rules.in[frame * filter_.elements + row % filter_.elements];
    return copy;
  }

  /// Of `count` taps of the bank, from number `tap`.
  template <class T>
  T direct_sum(std::int64_t tap, const T* in, std::int64_t count) const {
    using R = RealOf<T>;
    constexpr int width = is_complex<T> ? 2 : 1;
    const auto with = [&](const void* taps) {
      return long_dot_product<width>(static_cast<const R*>(taps) + tap * width, reinterpret_cast<const R*>(in),
                                     count * width);
    };
    const auto sum = with(taps_);
    if constexpr (is_complex<T>) {
      const auto other = has_complex_taps() ? with(imaginary_taps_) : decltype(sum){};
      return {sum[0] - other[1], sum[1] + other[0]};
    } else {
      return sum[0];
    }
  }

  const void* taps_ = nullptr;  ///< Their real parts.
  const void* imaginary_taps_ = nullptr;
  std::int64_t width_ = 1;
  std::int64_t row_length_ = 1;
  std::unique_ptr<FftwPlan> forward_;
  std::unique_ptr<FftwPlan> backward_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCpu)

}  // namespace millrace
