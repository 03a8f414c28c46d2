// The fft and pfb stages on the GPU.
#include <millrace/stage.hpp>
#include <optional>

#include "lib/dsp/fft/cufft_rows.hpp"
#include "lib/dsp/fft/fft_sweeps.hpp"
#include "lib/dsp/fft/polyphase_filter.hpp"
#include "lib/gpu/fused_integrate.cuh"
#include "lib/jit/kernel_fusion.hpp"
#include "spectral/pfb.hpp"

namespace millrace {
namespace {

/// The most spectra that one thread adds up, since it does so in single precision.
constexpr std::int64_t depth = 16;

std::int64_t rounded_up(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit * unit; }

/// A filter bank with many taps runs its filter first. The transform is by FftSweeps if they can do it, or else by
/// cuFFT.
class FftCuda : public Fft {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    declare_window_memory(setup);
    declare_if_plain_inverse(setup);
    fusion_.load = {FragmentChain(layout_.in_dtype)};
    fusion_.store = {FragmentChain(layout_.out_dtype)};
    most_sweeps_ = plan_sweeps(layout_, least_shared_bytes).size();
    if (most_sweeps_ > 0) {
      setup.allocates(FftSweeps::table_bytes(layout_));
      step_bytes_ = FftSweeps::scratch_bytes(layout_);
    } else {
      setup.allocates(0, 0, layout_.rows_per_step * CufftPlan::work_bytes_per_row(layout_));
      step_bytes_ = CufftRows::scratch_bytes(layout_);
    }
    if (PolyphaseFilter::is_needed(layout_)) step_bytes_ += PolyphaseFilter::step_bytes(layout_);
    setup.scratch(padding_bytes(), step_bytes_);
  }

  bool absorb(Neighbour& neighbour) {
    if (!neighbour.is_after()) return fusion_.absorb(neighbour);
    // If cuFFT writes the output itself, fragments would add a pass. The next stage may take them for nothing.
    if (integrate_ || (most_sweeps_ == 0 && layout_.writes_directly())) return false;
    if (const std::optional<Fragment> fragment = neighbour.fragment()) {
      if (!fusion_.absorb(neighbour)) return false;
      store_counts_ |= fragment->counts;
      store_argument_bytes_ += rounded_up(fragment->argument_bytes, MR_FRAGMENT_ALIGNMENT);
      return true;
    }
    // The partial sums of windows that overlap more than this would be many times the size of the block.
    const bool can_sum = most_sweeps_ > 0 && 8 * layout_.step_elements() >= layout_.rows_per_step * layout_.points;
    return absorb_inverse(neighbour) || (can_sum && integrate_.absorb(neighbour, depth, padding_bytes(), step_bytes_));
  }

  void start(Start& start) {
    layout_.scale *= fusion_.load.take_gain();
    upload_window(start);
    if (integrate_) integrate_.start(start);
    FftLayout layout = layout_;
    FragmentChain load = fusion_.load;
    if (PolyphaseFilter::is_needed(layout)) {
      filter_kernel_.emplace(layout, std::exchange(load, FragmentChain(layout.in_dtype)), start);
      filtered_bytes_ = rounded_up(PolyphaseFilter::step_bytes(layout) * start.max_steps(), alignment);
      layout = PolyphaseFilter::rest_of(layout);
    }
    if (most_sweeps_ == 0) {
      cufft_.emplace(layout, load, fusion_.store, start);
    } else {
      sweeps_.emplace(layout, FftNeighbours{load, middle_, inverse_scale_, fusion_.store, bool{integrate_}}, start);
    }
  }

  void prepare(GpuBlock block) const {
    if (integrate_) integrate_.prepare(block, [&](const PartialSums& sums) { add_up(block, sums); });
  }

  void process(GpuBlock block) {
    if (integrate_) return integrate_.process(block, [&](const PartialSums& sums) { add_up(block, sums); });
    transform(block, job_for(block), block.scratch<char>());
  }

 private:
  static constexpr std::int64_t alignment = CufftRows::alignment;

  std::int64_t padding_bytes() const { return step_bytes_ > 0 ? 2 * alignment : 0; }

  /// Takes an inverse transform along the same axis, as in a matched filter, so that the spectrum stays in registers.
  bool absorb_inverse(const Neighbour& neighbour) {
    const std::optional<double> scale = scale_of_inverse(neighbour);
    // Spare threads pass bins through the fragments too, which would spoil a count.
    if (!scale || most_sweeps_ != 1 || middle_ || store_counts_ || fusion_.store.stored() != layout_.out_dtype)
      return false;
    inverse_scale_ = *scale;
    middle_ = fusion_.store;
    // The arguments of later fragments follow those of the middle's, so the new chain starts by skipping them.
    fusion_.store = {FragmentChain(layout_.out_dtype)};
    fusion_.store.append({.body = "return x;", .argument_bytes = store_argument_bytes_}, layout_.out_dtype);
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
    if (filter_kernel_) {
      filter_kernel_->launch(job, scratch, block.stream());
      job.in = scratch;
      scratch += filtered_bytes_;
    }
    if (sweeps_) sweeps_->launch(job, scratch, block.stream());
    if (cufft_) cufft_->launch(job, scratch, block.lane(), block.stream());
  }

  std::size_t most_sweeps_ = 0;      ///< On any card; 0 for cuFFT.
  std::int64_t step_bytes_ = 0;      ///< Of the scratch that the transform and the filter need.
  std::int64_t filtered_bytes_ = 0;  ///< The filter's part of that, for a full block.

  KernelFusion fusion_;
  bool store_counts_ = false;
  std::int64_t store_argument_bytes_ = 0;
  std::optional<FragmentChain> middle_;
  double inverse_scale_ = 1;
  FusedIntegrate integrate_;

  std::optional<PolyphaseFilter> filter_kernel_;
  std::optional<FftSweeps> sweeps_;
  std::optional<CufftRows> cufft_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCuda)
MILLRACE_STAGE("pfb", Pfb<FftCuda>)

}  // namespace millrace
