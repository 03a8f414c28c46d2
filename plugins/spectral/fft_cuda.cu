// The fft and pfb stages on the GPU.
#include <millrace/stage.hpp>
#include <optional>

#include "lib/dsp/rounding.hpp"
#include "lib/gpu/fused_integrate.cuh"
#include "lib/jit/kernel_fusion.hpp"
#include "spectral/fft_cuda_cufft.hpp"
#include "spectral/fft_cuda_delays.hpp"
#include "spectral/fft_cuda_sweeps.hpp"
#include "spectral/pfb.hpp"
#include "spectral/pfb_cuda_filter.hpp"

namespace millrace {
namespace {

/// The most spectra that one thread adds up, since it does so in single precision.
constexpr std::int64_t depth = 16;

/// A filter bank with many taps runs its filter first, as does any transform with delays. The transform is by FftSweeps
/// if they can do it, or else by cuFFT.
class FftCuda : public Fft {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    declare_window_memory(setup);
    declare_if_plain_inverse(setup);
    if (delays_) setup.allocates(std::ssize(delays_.inputs()) * std::int64_t{sizeof(InputDelay)});
    fusion_.load = {FragmentChain(layout_.in_dtype)};
    fusion_.store = {FragmentChain(layout_.out_dtype)};
    most_sweeps_ = plan_sweeps(layout_, least_shared_bytes).size();
    if (most_sweeps_ > 0) {
      setup.allocates(FftSweeps::table_bytes(layout_));
      transform_bytes_ = FftSweeps::scratch_bytes(layout_);
    } else {
      setup.allocates(0, 0, layout_.rows_per_step * CufftPlan::work_bytes_per_row(layout_));
      transform_bytes_ = CufftRows::scratch_bytes(layout_);
    }
    setup.scratch(padding_bytes(), step_bytes());
  }

  bool absorb(Neighbour& neighbour) {
    if (!neighbour.is_after()) {
      if (!fusion_.absorb(neighbour)) return false;
      neighbour.scratch(padding_bytes(), step_bytes());
      return true;
    }
    // The host would carry gaps through a later stage before this one has marked them.
    if (delays_) return false;
    // If cuFFT writes the output itself, fragments would add a pass. The next stage may take them for nothing.
    if (integrate_ || (most_sweeps_ == 0 && layout_.writes_directly())) return false;
    if (fusion_.absorb(neighbour)) return true;
    // The partial sums of windows that overlap more than this would be many times the size of the block.
    const bool can_sum = most_sweeps_ > 0 && 8 * layout_.step_elements() >= layout_.rows_per_step * layout_.points;
    return absorb_inverse(neighbour) || (can_sum && integrate_.absorb(neighbour, depth, padding_bytes(), step_bytes()));
  }

  void start(Start& start) {
    layout_.scale *= fusion_.load.take_gain();
    upload_window(start);
    if (integrate_) integrate_.start(start);
    FftLayout layout = layout_;
    FragmentChain load = fusion_.load;
    FragmentChain store = fusion_.store;
    if (delays_) {
      delay_filter_.emplace(layout, load, delays_, start);
      store.append(DelayFilter::fragment(layout, delays_.bins()), layout.out_dtype);
      correction_bytes_ = pad_to(DelayFilter::correction_bytes(layout) * start.max_steps(), alignment);
    } else if (filters_apart()) {
      filter_kernel_.emplace(layout, load, start);
    }
    if (filters_apart()) {
      load = FragmentChain(layout.in_dtype);
      filtered_bytes_ = pad_to(PolyphaseFilter::step_bytes(layout) * start.max_steps(), alignment);
      layout = PolyphaseFilter::rest_of(layout);
    }
    if (most_sweeps_ == 0) {
      cufft_.emplace(layout, load, store, start);
    } else {
      sweeps_.emplace(layout, FftNeighbours{load, middle_, inverse_scale_, store, bool{integrate_}}, start);
    }
  }

  void change(Change& change) {
    delays_.change(change);
    if (delay_filter_) delay_filter_->store(delays_, change);
  }

  void prepare(GpuBlock block) const {
    if (integrate_) integrate_.prepare(block, [&](const PartialSums& sums) { add_up(block, sums); });
  }

  void process(GpuBlock block) {
    planned_rate_.check(block.input());
    if (integrate_) return integrate_.process(block, [&](const PartialSums& sums) { add_up(block, sums); });
    FftJob job = job_for(block);
    char* const scratch = block.scratch<char>() + correction_bytes_;
    if (delay_filter_) job.store = delay_filter_->launch(job, delays_, block, block.scratch<char>(), scratch);
    transform(block, job, scratch);
  }

 private:
  static constexpr std::int64_t alignment = CufftRows::alignment;

  bool filters_apart() const { return delays_ || PolyphaseFilter::is_needed(layout_, fusion_.load); }
  /// The scratch that the filter and the transform need: for each step, and to align their parts.
  std::int64_t step_bytes() const {
    return transform_bytes_ + (filters_apart() ? PolyphaseFilter::step_bytes(layout_) : 0) +
           (delays_ ? DelayFilter::correction_bytes(layout_) : 0);
  }
  std::int64_t padding_bytes() const { return step_bytes() > 0 ? (delays_ ? 3 : 2) * alignment : 0; }

  /// Takes an inverse transform along the same axis, as in a matched filter, so that the spectrum stays in registers.
  bool absorb_inverse(const Neighbour& neighbour) {
    const std::optional<double> scale = scale_of_inverse(neighbour);
    // Spare threads pass bins through the fragments too, which would spoil a count.
    if (!scale || most_sweeps_ != 1 || middle_ || fusion_.store.counts() || fusion_.store.stored() != layout_.out_dtype)
      return false;
    inverse_scale_ = *scale;
    middle_ = fusion_.store;
    fusion_.store = {middle_->sequel()};
    return true;
  }

  FftJob job_for(const GpuBlock& block) const {
    return {.in = block.input().data,
            .out = block.output().data,
            .steps = block.steps(),
            .in_frames = block.input().frames,
            .out_frames = block.steps(),
            .weights = weights_,
            .has_gaps = has_gaps(block.input()),
            .load = fusion_.load.arguments(block),
            .store = fusion_.store.arguments(block)};
  }

  void add_up(const GpuBlock& block, const PartialSums& sums) const {
    if (block.steps() > INT32_MAX / 2) fail("a block is too large for its kernel; lower engine.block");
    FftJob job = job_for(block);
    job.sums = sums;
    job.out = sums.out;
    job.out_frames = sums.runs.size() * sums.parts;
    transform(block, job, integrate_.own_scratch(block));
  }

  void transform(const GpuBlock& block, FftJob job, char* scratch) const {
    if (filter_kernel_) filter_kernel_->launch(job, scratch, block.stream());
    if (filter_kernel_ || delay_filter_) {
      job.in = scratch;
      scratch += filtered_bytes_;
    }
    if (sweeps_) sweeps_->launch(job, scratch, block.stream());
    if (cufft_) cufft_->launch(job, scratch, block.lane(), block.stream());
  }

  std::size_t most_sweeps_ = 0;        ///< On any card; 0 for cuFFT.
  std::int64_t transform_bytes_ = 0;   ///< The transform's scratch, for one step.
  std::int64_t filtered_bytes_ = 0;    ///< The filter's, for a full block.
  std::int64_t correction_bytes_ = 0;  ///< Likewise that of the delays' corrections.

  KernelFusion fusion_;
  std::optional<FragmentChain> middle_;
  double inverse_scale_ = 1;
  FusedIntegrate integrate_;

  std::optional<PolyphaseFilter> filter_kernel_;
  std::optional<DelayFilter> delay_filter_;
  std::optional<FftSweeps> sweeps_;
  std::optional<CufftRows> cufft_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCuda)
MILLRACE_STAGE("pfb", Pfb<FftCuda>)

}  // namespace millrace
