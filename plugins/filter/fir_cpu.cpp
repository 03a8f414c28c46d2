#include <functional>
#include <millrace/stage.hpp>

#include "filter/fir.hpp"
#include "lib/dsp/fir/overlap_save_fir.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

class FirCpu : public Fir {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    setup.scratch(std::max(2 * overlap_save_.points, filter_.elements) * dtype_.complex().bytes());
    const std::int64_t copies =
        std::max<std::int64_t>(dtype_.components(), direct_tap_copies(filter_.span, frame_width()));
    declare_memory(setup, copies * dtype_.real().bytes() * (has_complex_taps() ? 2 : 1));
    // The two directions share their twiddle factors.
    if (uses_fft()) setup.allocates(FftwPlan::table_bytes(transform()));
  }

  void start(Start& start) {
    choose_method(start);
    with_float_type(dtype_,
                    [&]<class T>(T) { uses_fft() ? start_overlap_save<T>(start) : start_direct<RealOf<T>>(start); });
  }

  void process(CpuBlock block) const { filter_block_(block); }

 private:
  std::int64_t frame_width() const { return filter_.elements * dtype_.components(); }

  /// `arrange(bank, imaginary)` gives one part of the taps.
  template <class R, class Arrange>
  CpuBank<R> upload_bank(Start& start, std::int64_t width, Arrange arrange) const {
    const std::vector<R> real = arrange(bank(), false);
    return {start.upload(real), has_complex_taps() ? start.upload(arrange(bank(), true)) : nullptr, width,
            std::ssize(real) / filter_.up};
  }

  template <class R>
  void start_direct(Start& start) {
    const CpuBank<R> taps = upload_bank<R>(start, frame_width(), [&](TapSpan bank, bool imaginary) {
      return direct_bank<R>(bank, imaginary, filter_.span, frame_width());
    });
    filter_block_ = [this, taps](const CpuBlock& block) {
      vectorised([&] {
        filter_directly(filter_, taps, block.in<R>().data(), block.output().frames, block.out<R>().data(),
                        block.scratch<R>());
      });
    };
  }

  template <class T>
  void start_overlap_save(Start& start) {
    using R = RealOf<T>;
    start_fft(start);
    const CpuBank<R> taps = upload_bank<R>(start, dtype_.components(), [&](TapSpan bank, bool imaginary) {
      return overlap_save_bank<R>(bank, imaginary, dtype_.components());
    });
    const auto fir =
        std::make_shared<OverlapSaveFir<T>>(overlap_save_, taps, static_cast<const Complex<R>*>(spectrum_));
    filter_block_ = [this, fir](const CpuBlock& block) {
      vectorised([&] {
        fir->filter(accuracy_for<T>(block), block.output().frames, block.out<T>().data(), block.scratch<Complex<R>>());
      });
    };
  }

  std::function<void(const CpuBlock&)> filter_block_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCpu)

}  // namespace millrace
