#include <millrace/stage.hpp>

#include "astronomy/stokes.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/dsp/stokes/stokes.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class StokesCuda : public Stokes {
 public:
  void configure(Setup& setup) {
    Stokes::configure(setup);
    fusion_.configure(setup.input(), setup.output());
  }

  bool absorb(Neighbour& neighbour) { return fusion_.absorb(neighbour); }

  void start(Start& start) {
    const std::string type = text("StokesParameters<Load, Store, ", pairs_, ", ", inner_, ">");
    kernel_ = RuntimeKernel({"lib/dsp/stokes/stokes.rtc.cuh", fusion_.definitions(), type}, start);
  }

  void process(GpuBlock block) const {
    const StokesJob job{block.input().data, block.output().data, block.steps(), fusion_.load.arguments(block),
                        fusion_.store.arguments(block)};
    kernel_.launch(divide_up(job.frames * pairs_, StokesJob::threads * StokesJob::depth), job, block.stream());
  }

 private:
  KernelFusion fusion_;
  RuntimeKernel kernel_;
};

}  // namespace

MILLRACE_STAGE("stokes", StokesCuda)

}  // namespace millrace
