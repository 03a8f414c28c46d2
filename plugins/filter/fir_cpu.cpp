#include <array>
#include <millrace/stage.hpp>

#include "fft/fftw_plan.hpp"
#include "filter/fir.hpp"
#include "numeric/vectorise.hpp"

namespace millrace {
namespace {

// A frame whose values divide this is filtered as one long dot product, with each tap repeated for each value.
constexpr std::int64_t lanes = 16;

std::int64_t frames_per_vector(std::int64_t width) { return lanes % width == 0 ? lanes / width : 1; }

template <class R, std::size_t Count>
void fold(const std::array<R, Count>& sums, std::int64_t width, R* out) {
  if (Count == 1 || width == Count) {
    std::ranges::copy(sums, out);
  } else if constexpr (Count > 1) {
    std::array<R, Count / 2> half;
    for (std::size_t i = 0; i < Count / 2; ++i) half[i] = sums[i] + sums[i + Count / 2];
    fold(half, width, out);
  }
}

/// out[i] = the sum over frames j of taps[j] * in[j * width + i].
template <class R>
void weigh_frames(const R* __restrict taps, const R* __restrict in, std::int64_t span, std::int64_t width,
                  R* __restrict out) {
  if (frames_per_vector(width) > 1) {
    std::array<R, lanes> sums{};
    for (std::int64_t at = 0; at < span * width; at += lanes) {
#pragma GCC unroll 1
      for (std::int64_t i = 0; i < lanes; ++i) sums[i] += taps[at + i] * in[at + i];
    }
    fold(sums, width, out);
    return;
  }
  std::fill_n(out, width, 0);
  for (std::int64_t j = 0; j < span; ++j) {
    for (std::int64_t i = 0; i < width; ++i) out[i] += taps[j] * in[j * width + i];
  }
}

class FirCpu : public Fir {
 public:
  void configure(Setup& setup) {
    lay_out(setup, frames_per_vector);
    setup.scratch(uses_fft() ? 2 * long_filter_.points * dtype_.complex().bytes() : filter_.elements * dtype_.bytes());
  }

  void start(Start& start) {
    if (uses_fft()) {
      taps_ = upload_spectrum(start);
      forward_ = std::make_unique<FftwPlan>(transform(false), 1);
      backward_ = std::make_unique<FftwPlan>(transform(true), 1);
      return;
    }
    width_ = filter_.elements * dtype_.components();
    repeats_ = frames_per_vector(width_) > 1 ? width_ : 1;
    std::vector<std::complex<double>> real;
    std::vector<std::complex<double>> imaginary;
    for (const std::complex<double> tap : bank()) {
      real.insert(real.end(), repeats_, tap.real());
      imaginary.insert(imaginary.end(), repeats_, tap.imag());
    }
    taps_ = upload_as(dtype_.real(), real, start);
    if (has_complex_taps()) imaginary_taps_ = upload_as(dtype_.real(), imaginary, start);
  }

  void process(CpuBlock block) const {
    with_float_type(
        dtype_, [&]<class T>(T) { vectorised([&] { uses_fft() ? by_fft<T>(block) : directly<RealOf<T>>(block); }); });
  }

 private:
  template <class R>
  void directly(const CpuBlock& block) const {
    const auto [up, down, span, elements] = filter_;
    const std::int64_t width = width_;
    const std::int64_t frames_on = down / up;
    const std::int64_t phases_on = down % up;
    const R* in = block.in<R>().data();
    R* out = block.out<R>().data();
    R* const other = block.scratch<R>();
    for (std::int64_t left = block.output().frames, frame = 0, phase = 0; left > 0; --left, out += width) {
      const std::int64_t row = phase * span * repeats_;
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
    using Bin = Complex<RealOf<T>>;
    const auto [filter, points, fresh] = long_filter_;
    const T* in = block.in<T>().data();
    T* out = block.out<T>().data();
    Bin* const samples = block.scratch<Bin>();
    Bin* const bins = samples + points;
    const std::int64_t out_frames = block.output().frames;
    for (std::int64_t row = 0; row < long_filter_.segments(out_frames) * filter.elements; ++row) {
      const std::int64_t first = row / filter.elements * fresh;
      const std::int64_t element = row % filter.elements;
      const std::int64_t origin = long_filter_.origin(row);
      std::fill_n(samples, points, Bin{});
      const std::int64_t end = std::min(block.input().frames, (origin + points + filter.up - 1) / filter.up);
      for (std::int64_t frame = (origin + filter.up - 1) / filter.up; frame < end; ++frame) {
        samples[frame * filter.up - origin] = recast<Bin>(in[frame * filter.elements + element]);
      }
      forward_->execute(samples, bins);
      for (std::int64_t i = 0; i < points; ++i) bins[i] = bins[i] * static_cast<const Bin*>(taps_)[i];
      backward_->execute(bins, samples);
      for (std::int64_t m = (first + filter.down - 1) / filter.down; m < out_frames && m * filter.down < first + fresh;
           ++m) {
        out[m * filter.elements + element] = recast<T>(samples[m * filter.down - first + points - fresh]);
      }
    }
  }

  const void* taps_ = nullptr;  ///< Their real parts, or their spectrum.
  const void* imaginary_taps_ = nullptr;
  std::int64_t width_ = 1;
  std::int64_t repeats_ = 1;
  std::unique_ptr<FftwPlan> forward_;
  std::unique_ptr<FftwPlan> backward_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCpu)

}  // namespace millrace
