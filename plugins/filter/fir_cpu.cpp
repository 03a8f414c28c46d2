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
    with_float_type(dtype_, [&]<class T>(T) {
      const std::int64_t points = overlap_save_.points;
      setup.scratch(std::max(OverlapSaveFir<T>::scratch_bytes(points), setup.input().frame_bytes()));
      setup.allocates(OverlapSaveFir<T>::table_bytes(points));
    });
    const std::int64_t copies =
        std::max<std::int64_t>(dtype_.components(), direct_tap_copies(filter_.span, frame_width()));
    declare_memory(setup, copies * dtype_.real().bytes() * (has_complex_taps() ? 2 : 1));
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
    const CpuBank<R> bank = upload_bank<R>(start, frame_width(), [&](TapSpan rows, bool imaginary) {
      return direct_bank<R>(rows, imaginary, filter_.span, frame_width());
    });
    filter_block_ = [this, bank](const CpuBlock& block) {
      vectorised([&] {
        filter_directly(filter_, bank, block.in<R>().data(), block.output().frames, block.out<R>().data(),
                        block.scratch<R>());
      });
    };
  }

  template <class T>
  void start_overlap_save(Start& start) {
    using R = RealOf<T>;
    start_fft(start);
    const CpuBank<R> bank = upload_bank<R>(start, dtype_.components(), [&](TapSpan rows, bool imaginary) {
      return overlap_save_bank<R>(rows, imaginary, dtype_.components());
    });
    const auto fir = std::make_shared<OverlapSaveFir<T>>(overlap_save_, bank, taps());
    filter_block_ = [this, fir](const CpuBlock& block) {
      vectorised([&] {
        fir->filter(accuracy_for<T>(block), block.output().frames, block.out<T>().data(), block.scratch<char>());
      });
    };
  }

  std::function<void(const CpuBlock&)> filter_block_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCpu)

}  // namespace millrace
