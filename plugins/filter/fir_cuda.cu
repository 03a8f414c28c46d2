#include <deque>
#include <millrace/stage.hpp>

#include "filter/compiled_fir.hpp"
#include "filter/hilbert.hpp"
#include "lib/configure/memory.hpp"
#include "lib/dsp/fft/cufft_plan.hpp"
#include "lib/dsp/fir/cufft_passes.cuh"
#include "lib/dsp/fir/taps_spectrum.hpp"

namespace millrace {
namespace {

/// Most filters are one CompiledFir kernel. Long ones in double precision, and very long ones, go through cuFFT.
class FirCuda : public Fir {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    compiled_.configure({narrow(std::ssize(taps())), narrow(filter_.up), narrow(filter_.down), narrow(consume_),
                         narrow(produce_), filter_.elements},
                        tap_dtype(), setup);
    declare_memory(setup, tap_dtype().bytes());
    may_need_cufft_ = uses_fft() && !compiled_.suits_every_card();
    if (may_need_cufft_) declare_fft_memory(setup);
  }

  bool absorb(Neighbour& neighbour) { return !may_need_cufft_ && compiled_.absorb(neighbour); }

  void start(Start& start) {
    choose_method(start);
    if (may_need_cufft_ && uses_fft() && !compiled_.can_convolve(start)) return start_cufft(start);
    compiled_.start(taps(), start);
  }

  void change(Change& change) {
    reload_taps(change);
    plans_.empty() ? compiled_.write_tables(taps(), TapWriter(change)) : write_cufft_tables(TapWriter(change));
  }

  void process(GpuBlock block) const {
    planned_rate_.check(block.input());
    if (plans_.empty()) return compiled_.filter(block);
    with_float_type(dtype_,
                    [&]<class T>(T) { has_complex_taps() ? by_cufft<T, T>(block) : by_cufft<T, RealOf<T>>(block); });
  }

 private:
  struct Buffers {
    void* samples;
    void* segments;
    void* groups;
  };

  Dtype tap_dtype() const { return has_complex_taps() ? dtype_ : dtype_.real(); }

  void write_cufft_tables(const TapWriter& writer) {
    writer.write(bank_, tap_dtype(), bank());
    write_profile(writer);
    writer.write(spectrum_, dtype_.complex(), taps_spectrum(taps(), overlap_save_.points));
  }

  void start_cufft(Start& start) {
    write_cufft_tables(TapWriter(start));
    allocate_chunks(start);
    rows_ = overlap_save_.segments(start.max_steps() * produce_) * filter_.elements;
    for (int lane = 0; lane < start.lanes(); ++lane) {
      with_float_type(dtype_, [&]<class T>(T) {
        using R = RealOf<T>;
        buffers_.push_back({start.allocate<Complex<R>>(rows_ * overlap_save_.points),
                            start.allocate<SegmentSummary<R>>(rows_), start.allocate<GroupSummary<R>>(max_chunks_)});
      });
      plans_.emplace_back(transform(), rows_);
    }
  }

  FftLayout transform() const { return FftLayout::plain(dtype_.complex(), overlap_save_.points, false); }

  void declare_fft_memory(Setup& setup) const {
    // The taps' spectrum, and FFTW's table for working that out in double precision.
    setup.allocates(transform().complex_row_bytes()).allocates_on_host(overlap_save_.points * array_value_bytes);
    // Frames so wide that even a very large block is too short for FFT convolution are summed directly.
    constexpr std::int64_t large_block_bytes = 256 << 20;
    const std::int64_t steps = large_block_bytes / setup.input().frame_bytes() / consume_ + 1;
    if (!is_fft_quicker(overlap_save_, steps * produce_)) return;
    const std::int64_t row_bytes = transform().complex_row_bytes() + CufftPlan::work_bytes_per_row(transform());
    const double segment_bytes = static_cast<double>(row_bytes) * static_cast<double>(filter_.elements);
    const double segments_per_step =
        static_cast<double>(consume_ * filter_.up) / static_cast<double>(overlap_save_.fresh);
    setup.allocates(0, saturated_bytes(segment_bytes), saturated_bytes(segment_bytes * segments_per_step));
    declare_chunk_memory(setup, sizeof(GroupSummary<double>));
  }

  template <class T, class Tap>
  void by_cufft(const GpuBlock& block) const {
    using R = RealOf<T>;
    using Bin = Complex<R>;
    const Buffers& own = buffers_[block.lane()];
    Bin* const buffer = static_cast<Bin*>(own.samples);
    const CufftPlan& plan = plans_[block.lane()];
    const std::int64_t count = rows_ * overlap_save_.points;
    launch_each(block.stream(), count,
                GatherSegments<T>{overlap_save_, block.in<T>().data(), block.input().frames, buffer});
    plan.execute(buffer, buffer, false, block.stream());
    launch_each(block.stream(), count,
                MultiplySpectra<Bin>{static_cast<const Bin*>(spectrum_), overlap_save_.points, buffer});
    plan.execute(buffer, buffer, true, block.stream());

    const FftAccuracy<T> accuracy = accuracy_for<T>(block);
    auto* const segments = static_cast<SegmentSummary<R>*>(own.segments);
    auto* const groups = static_cast<GroupSummary<R>*>(own.groups);
    const std::int64_t rows = overlap_save_.segments(block.output().frames) * filter_.elements;
    const auto out = block.out<T>();
    launch_each(block.stream(), accuracy.chunk_count(), SummariseChunks<T>{accuracy});
    launch_each(block.stream(), rows * warp_size + accuracy.chunk_count(),
                SummariseRowsAndGroups<T>{accuracy, rows, buffer, segments, groups});
    launch_each(block.stream(), whole_warps(std::ssize(out)),
                PickResults<T, Tap>{accuracy, std::ssize(out), buffer, segments, groups, static_cast<const Tap*>(bank_),
                                    out.data()});
  }

  CompiledFir compiled_;
  bool may_need_cufft_ = false;
  const void* bank_ = nullptr;
  const void* spectrum_ = nullptr;
  std::int64_t rows_ = 0;
  std::vector<Buffers> buffers_;  ///< By lane.
  std::deque<CufftPlan> plans_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCuda)
MILLRACE_STAGE("hilbert", Hilbert<FirCuda>)

}  // namespace millrace
