// The fft and pfb stages on the CPU.
#include <millrace/stage.hpp>
#include <optional>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/fft/delayed_rows.hpp"
#include "lib/dsp/fft/tiled_fft.hpp"
#include "lib/dsp/rounding.hpp"
#include "spectral/pfb.hpp"

namespace millrace {
namespace {

// A plan is measured if the stream is known to be long enough to win the time back.
constexpr double points_worth_measuring = 0x1p28;
constexpr std::int64_t max_measured_points = 1 << 14;

class FftCpu : public Fft {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    samples_.dtype = layout_.in_dtype;
    const Stream in = setup.input();
    measures_ = static_cast<double>(in.frames) * static_cast<double>(in.elements()) >= points_worth_measuring &&
                layout_.points <= max_measured_points;
    if (delays_) delayed_bytes_ = pad_to(TiledFft::tile_rows(layout_) * layout_.complex_row_bytes(), 256);
    setup.scratch(2 * delayed_bytes_ + TiledFft::scratch_bytes(layout_));
    setup.allocates(FftwPlan::table_bytes(layout_), FftwPlan::buffer_bytes(layout_));
    declare_window_memory(setup, layout_.in_dtype.components());
  }

  /// Fuses a convert stage in front into the gathering of rows.
  bool absorb(const Neighbour& neighbour) {
    const std::optional<SampleConversion> samples = as_conversion(neighbour);
    if (neighbour.is_after() || !samples || layout_.converts) return false;
    samples_ = *samples;
    layout_.converts = true;
    layout_.scale *= samples->scale;
    return true;
  }

  void start(Start& start) {
    // A weight for each component, so that vectors need no shuffling.
    upload_window(start, layout_.in_dtype.components());
    if (!delays_) {
      fft_.emplace(layout_, samples_.offset, weights_, measures_);
      return;
    }
    FftLayout rest = FftLayout::plain(layout_.in_dtype, layout_.points, false);
    rest.out_rotation = layout_.out_rotation;
    rest.halves_real_bins = layout_.halves_real_bins;
    fft_.emplace(rest, 0, nullptr, measures_);
  }

  void change(Change& change) { delays_.change(change); }

  void process(CpuBlock block) {
    planned_rate_.check(block.input());
    with_types([&]<class From, class In, class Out>(From, In, Out) {
      if constexpr (is_complex<Out>) {
        if (delays_) return transform_delayed<From, In, Out>(block);
      }
      fft_->transform<In>(block.in<From>(), block.steps() * layout_.rows_per_step, block.out<Out>().data(),
                          block.scratch<void>());
    });
  }

 private:
  /// A tile of rows at a time, so that they stay in cache from their gathering to their phases.
  template <class From, class In, class Out>
  void transform_delayed(const CpuBlock& block) {
    using R = RealOf<In>;
    const InputScaling<R> scaling{static_cast<R>(samples_.offset), 1, static_cast<const R*>(weights_), layout_.taps};
    const DelayWindows windows = delays_.windows(block);
    const std::int64_t inputs = layout_.rows_per_step;
    const std::int64_t tile = TiledFft::tile_rows(layout_);
    const std::int64_t bins = layout_.out.length;
    In* const gathered = block.scratch<In>();
    auto* const spectra = reinterpret_cast<Out*>(block.scratch<char>() + delayed_bytes_);
    for (const DelayClock& clock : delays_.begin(block)) {
      for (std::int64_t first = clock.first_step * inputs; first < clock.end_step * inputs; first += tile) {
        const std::int64_t rows = std::min(tile, clock.end_step * inputs - first);
        for (std::int64_t row = first; row < first + rows; ++row) {
          gather_delayed(block.in<From>().data() + row % inputs, inputs, windows, row / inputs,
                         clock.shift(delays_.inputs()[row % inputs], row / inputs), scaling,
                         gathered + (row - first) * layout_.points);
        }
        fft_->transform<In>(std::span<const In>(gathered, rows * layout_.points), rows, spectra,
                            block.scratch<char>() + 2 * delayed_bytes_);
        for (std::int64_t row = first; row < first + rows; ++row) {
          turn_bins(clock.correction(delays_.inputs()[row % inputs], row / inputs), delays_.bins(),
                    std::span<const Out>(spectra + (row - first) * bins, bins), &block.out<Out>()[row * bins]);
        }
      }
    }
  }

  /// Calls `body` with values of the element types of the input, the gathered rows and the output.
  template <class Body>
  void with_types(Body body) const {
    samples_.with_types([&]<class From, class In>(From from, In in) {
      if constexpr (is_complex<In>) {
        if (layout_.to_real()) return body(from, in, RealOf<In>{});
      }
      body(from, in, Complex<RealOf<In>>{});
    });
  }

  SampleConversion samples_;  ///< Its scale has been multiplied into the layout's.
  bool measures_ = false;
  std::int64_t delayed_bytes_ = 0;  ///< The scratch for a tile of delayed rows, or of their spectra.
  std::optional<TiledFft> fft_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCpu)
MILLRACE_STAGE("pfb", Pfb<FftCpu>)

}  // namespace millrace
