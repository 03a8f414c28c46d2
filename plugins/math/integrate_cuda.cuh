// The integrate stage on the GPU.
#pragma once

#include "lib/dsp/reduce/reduce_values.cuh"
#include "lib/gpu/fused_sum.cuh"
#include "math/integrate.hpp"
#include "math/time_reduction_cuda.cuh"

namespace millrace {

class IntegrateCuda : public Integrate {
 public:
  void configure(Setup& setup) {
    Integrate::configure(setup);
    GpuAccumulator::declare_memory(setup, width_);
    fused_.configure(reduction_, setup.input(), width_);
  }

  bool absorb(Neighbour& neighbour) {
    if (!fused_.absorb(neighbour)) return false;
    const std::int64_t row_bytes = width_ * std::int64_t{sizeof(double)};
    neighbour.scratch(row_bytes, row_bytes);
    return true;
  }

  void start(Start& start) {
    accumulator_.allocate(start, gap_policy_, worst_case(start.max_frames()), reduction_.may_clip());
    fused_.start(start);
  }

  void process(GpuBlock block) {
    const auto* corrections = accumulator_.reduce(block, runs_in(block), [&](const RunOutput& to) {
      if (fused_) return fused_.reduce(block, accumulator_.scratch(), block.scratch<void>(), to);
      reduce_values(block.stream(), reduction_, block.input().data, accumulator_.scratch(), accumulator_.spare(block),
                    to);
    });
    if (gives_weights_) write_weights(block, corrections);
  }

 private:
  FusedSum fused_;
  GpuAccumulator accumulator_;
};

}  // namespace millrace
