#include <functional>
#include <millrace/stage.hpp>

#include "filter/hilbert.hpp"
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
    write_tables(TapWriter(start));
    if (uses_fft()) allocate_chunks(start);
  }

  void change(Change& change) {
    reload_taps(change);
    write_tables(TapWriter(change));
  }

  void process(CpuBlock block) const {
    planned_rate_.check(block.input());
    filter_block_(block);
  }

 private:
  std::int64_t frame_width() const { return filter_.elements * dtype_.components(); }

  void write_tables(const TapWriter& writer) {
    with_float_type(dtype_,
                    [&]<class T>(T) { uses_fft() ? use_overlap_save<T>(writer) : use_direct<RealOf<T>>(writer); });
  }

  /// `arrange(bank, imaginary)` gives one part of the taps.
  template <class R, class Arrange>
  CpuBank<R> write_bank(const TapWriter& writer, std::int64_t width, Arrange arrange) {
    CpuBank<R> made{static_cast<const R*>(real_taps_), static_cast<const R*>(imaginary_taps_), width};
    const std::vector<R> real = arrange(bank(), false);
    made.row_length = std::ssize(real) / filter_.up;
    writer.write(made.real, real);
    if (has_complex_taps()) writer.write(made.imaginary, arrange(bank(), true));
    real_taps_ = made.real;
    imaginary_taps_ = made.imaginary;
    return made;
  }

  template <class R>
  void use_direct(const TapWriter& writer) {
    const CpuBank<R> bank = write_bank<R>(writer, frame_width(), [&](TapSpan rows, bool imaginary) {
      return direct_bank<R>(rows, imaginary, filter_.span, frame_width());
    });
    filter_block_ = [this, bank](const CpuBlock& block) {
      vectorised([&] {
        filter_directly(filter_, bank, block.in<R>().data(), block.input().frames, block.output().frames,
                        block.out<R>().data(), block.scratch<R>());
      });
    };
  }

  template <class T>
  void use_overlap_save(const TapWriter& writer) {
    using R = RealOf<T>;
    write_profile(writer);
    const CpuBank<R> bank = write_bank<R>(writer, dtype_.components(), [&](TapSpan rows, bool imaginary) {
      return overlap_save_bank<R>(rows, imaginary, dtype_.components());
    });
    const auto fir = std::make_shared<OverlapSaveFir<T>>(overlap_save_, bank, taps());
    filter_block_ = [this, fir](const CpuBlock& block) {
      vectorised([&] {
        fir->filter(accuracy_for<T>(block), block.output().frames, block.out<T>().data(), block.scratch<char>());
      });
    };
  }

  const void* real_taps_ = nullptr;
  const void* imaginary_taps_ = nullptr;
  std::function<void(const CpuBlock&)> filter_block_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCpu)
MILLRACE_STAGE("hilbert", Hilbert<FirCpu>)

}  // namespace millrace
