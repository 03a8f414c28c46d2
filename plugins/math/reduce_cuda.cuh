// The reduce stage on the GPU.
#pragma once

#include "lib/dsp/quantise.hpp"
#include "lib/dsp/reduce/reduce_values.cuh"
#include "lib/gpu/accumulator.cuh"
#include "lib/gpu/fused_sum.cuh"
#include "math/line_kernel.hpp"
#include "math/reduce.hpp"

namespace millrace {

class ReduceCuda : public Reduce {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    if (lines_) return line_kernel_.configure(setup, *lines_);
    setup.scratch(0, pass_scratch_bytes(runs_in(1)));
    fused_.configure(reduction_, setup.input(), runs_in(1).width);
  }
  bool absorb(Neighbour& neighbour) {
    if (lines_) return line_kernel_.absorb(neighbour);
    if (!fused_.absorb(neighbour)) return false;
    const RowRuns runs = runs_in(1);
    neighbour.scratch(0, std::max(pass_scratch_bytes(runs), runs.size() * runs.width * std::int64_t{sizeof(double)}));
    return true;
  }
  void start(Start& start) {
    if (lines_) return line_kernel_.start(start);
    if (reduction_.may_clip()) clipped_ = start.gpu_counter("clipped", clipped_warning);
    gaps_.start(start);
    fused_.start(start);
  }
  void process(GpuBlock block) {
    if (lines_) {
      if (has_gaps(block.input())) find_gaps(block).mark(gap_policy_, host_, block);
      return line_kernel_.launch(block);
    }
    RunOutput to{runs_in(block.steps()), block.output().data, nullptr, nullptr, clipped_};
    if (has_gaps(block.input())) {
      const ReductionGaps gaps = find_gaps(block);
      gaps.mark(gap_policy_, host_, block);
      to.filter = {nullptr, true, reduction_.dtype.components(), outer_ * length_};
      gaps_.upload(gaps, block, to);
    }
    if (fused_) return fused_.reduce(block, block.scratch<void>(), block.scratch<void>(), to);
    reduce_values(block.stream(), reduction_, block.input().data, block.scratch<void>(), gaps_.spare(block), to);
  }

 private:
  LineKernel line_kernel_;
  FusedSum fused_;
  GpuReductionGaps gaps_;
  unsigned long long* clipped_ = nullptr;
};

}  // namespace millrace
