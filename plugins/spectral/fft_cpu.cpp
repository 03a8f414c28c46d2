// The fft and pfb stages on the CPU.
#include <millrace/stage.hpp>
#include <optional>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/fft/tiled_fft.hpp"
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
    setup.scratch(TiledFft::scratch_bytes(layout_));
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
    fft_.emplace(layout_, samples_.offset, weights_, measures_);
  }

  void process(CpuBlock block) const {
    planned_rate_.check(block.input());
    with_types([&]<class From, class In, class Out>(From, In, Out) {
      fft_->transform<In>(block.in<From>(), block.steps() * layout_.rows_per_step, block.out<Out>().data(),
                          block.scratch<void>());
    });
  }

 private:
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
  std::optional<TiledFft> fft_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCpu)
MILLRACE_STAGE("pfb", Pfb<FftCpu>)

}  // namespace millrace
