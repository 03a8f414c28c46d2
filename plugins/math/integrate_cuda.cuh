// The integrate stage on the GPU.
#pragma once

#include "lib/dsp/reduce/reduce_values.cuh"
#include "math/integrate.hpp"
#include "math/time_reduction_cuda.cuh"

namespace millrace {

class IntegrateCuda : public Integrate {
 public:
  void configure(Setup& setup) {
    Integrate::configure(setup);
    GpuAccumulator::declare_memory(setup, width_);
  }

  void start(Start& start) {
    accumulator_.allocate(start, gap_policy_, worst_case(start.max_frames()), reduction_.may_clip());
  }

  void process(GpuBlock block) {
    const auto* corrections = accumulator_.reduce(block, runs_in(block), [&](const RunOutput& to) {
      reduce_values(block.stream(), reduction_, block.input().data, accumulator_.scratch(), accumulator_.spare(block),
                    to);
    });
    if (gives_weights_) write_weights(block, corrections);
  }

 private:
  GpuAccumulator accumulator_;
};

}  // namespace millrace
