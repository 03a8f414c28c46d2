// The correlate stage on the GPU.
#include <millrace/stage.hpp>

#include "lib/jit/kernel_fusion.hpp"
#include "math/correlate.hpp"
#include "math/correlate_cuda_floats.cuh"
#include "math/correlate_cuda_integers.cuh"
#include "math/time_reduction_cuda.cuh"

namespace millrace {
namespace {

class CorrelateCuda : public Correlate {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    fusion_.configure(setup.input(), setup.output());
    if (!samples_.dtype.is_float()) {
      correlator_ = std::make_unique<IntegerCorrelator>(samples_, shape_);
    } else if (samples_.dtype.bits() == 32) {
      correlator_ = std::make_unique<FloatCorrelator<float>>(samples_.dtype, shape_);
    } else {
      correlator_ = std::make_unique<FloatCorrelator<double>>(samples_.dtype, shape_);
    }
    correlator_->declare_memory(setup, count_);
    if (is_matrix_product(shape_, count_)) setup.batch(batch());
  }

  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(Start& start) {
    const RowRuns summed = correlator_->start(start, fusion_.load, worst_case(start.max_frames()));
    accumulator_.allocate(start, gap_policy_, summed);
  }

  /// What a block with gaps leaves out depends on the blocks before it, so that one waits for its turn.
  void prepare(GpuBlock block) const {
    if (!has_gaps(block.input())) sum(block, {});
  }

  void process(GpuBlock block) {
    const auto* corrections = accumulator_.reduce(block, runs_in(block), [&](const RunOutput& to) {
      if (has_gaps(block.input())) sum(block, to.filter);
      correlator_->finish(block, to, accumulator_.scratch());
    });
    if (gives_weights_) write_weights(block, corrections);
  }

 private:
  void sum(const GpuBlock& block, const RowFilter& filter) const {
    correlator_->sum(block, runs_in(block), filter, fusion_.load.arguments(block));
  }

  KernelFusion fusion_;
  std::unique_ptr<GpuCorrelator> correlator_;
  GpuAccumulator accumulator_;
};

}  // namespace

MILLRACE_STAGE("correlate", CorrelateCuda)

}  // namespace millrace
