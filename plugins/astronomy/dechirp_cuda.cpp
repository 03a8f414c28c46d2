#include <millrace/stage.hpp>

#include "astronomy/dechirp.hpp"
#include "lib/dsp/fft/sweep_plan.hpp"
#include "lib/dsp/fft/twiddle_table.hpp"
#include "lib/gaps/gap_marks.hpp"
#include "lib/jit/braced.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class DechirpCuda : public Dechirp {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    fusion_.configure(setup.output(), setup.output());
    lengths_ = chirp_sweep_lengths(segments_.points);
    // The offsets, and each sweep's roots.
    setup.allocates(8 * (segments_.elements + 2 * std::ssize(lengths_) * lengths_.back()));
    setup.scratch(0, segments_.points * setup.output().frame_bytes());
  }

  /// A stage that is fused after it would get its marks before this one has set them.
  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(Start& start) {
    gpu_offsets_ = start.upload(offsets_);
    const int last = static_cast<int>(lengths_.size()) - 1;
    for (int level = 0; level < last; ++level) add_sweep(level, ChirpLeg::forward, start);
    add_sweep(last, ChirpLeg::filter, start);
    for (int level = last - 1; level >= 0; --level) add_sweep(level, ChirpLeg::back, start);
  }

  void process(GpuBlock block) const {
    ChirpJob job{.in = block.input().data,
                 .out = static_cast<Complex<float>*>(block.output().data),
                 .scratch = block.scratch<Complex<float>>(),
                 .offsets = gpu_offsets_,
                 .has_gaps = has_gaps(block.input()),
                 .load = fusion_.load.arguments(block)};
    for (const ChirpStretch& stretch : plan_block(block)) {
      job.stretch = stretch;
      for (const auto& [plan, kernel, roots] : sweeps_) {
        job.roots = roots;
        kernel.launch(divide_up(stretch.steps * plan.in.rows_per_step, plan.tile.rows), job, block.stream());
      }
    }
  }

 private:
  struct Sweep {
    SweepPlan plan;
    RuntimeKernel kernel;
    const Complex<float>* roots;
  };

  /// Its passes and tile are those of an fft along the middle axis of [outer][length][inner].
  void add_sweep(int level, ChirpLeg leg, Start& start) {
    const auto [points, hop, lead, elements] = segments_;
    const std::int64_t length = lengths_[level];
    FftLayout layout = FftLayout::plain(dtype_of<std::complex<float>>(), length, false);
    layout.rows_per_step = points / length * elements;
    layout.in.inner = elements;
    for (const std::int64_t later : std::span(lengths_).subspan(level + 1)) layout.in.inner *= later;
    layout.out = layout.in;
    const SweepPlan plan = plan_sweeps(layout, current_card().shared_bytes).at(0);
    const FragmentChain load = sweeps_.empty() ? FragmentChain(fusion_.load) : FragmentChain(layout.in_dtype);
    const KernelSource source{"lib/dsp/dechirp/chirp_sweep.rtc.cuh", load.source("Load") + plan.definition(),
                              text("ChirpSweep<Load, Plan, ChirpSegments", braced(points, hop, lead, elements),
                                   ", ChirpLeg{", static_cast<int>(leg), "}, ", lengths_[0], ">")};
    sweeps_.push_back(
        {plan, RuntimeKernel(source, start, plan.shared_bytes()), start.upload(twiddle_table(plan.passes))});
  }

  KernelFusion fusion_;
  std::vector<std::int64_t> lengths_;
  std::vector<Sweep> sweeps_;
  const double* gpu_offsets_ = nullptr;
};

}  // namespace

MILLRACE_STAGE("dechirp", DechirpCuda)

}  // namespace millrace
