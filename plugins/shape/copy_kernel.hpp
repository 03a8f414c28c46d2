// A copy through a strided view on the GPU, with the fragments that its stage has taken.
#pragma once

#include "lib/dsp/copy/copy_tiling.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class CopyKernel {
 public:
  /// `padding` stands for any element of the view beyond the input's end, or beyond StridedView::filled.
  void configure(const Setup& setup, const StridedView& view, std::optional<Padding> padding = {}) {
    fusion_.configure(setup.input(), setup.input());
    view_ = view;
    padding_ = padding;
    in_frame_ = setup.input().elements();
    value_bytes_ = setup.input().dtype.bytes();
  }

  bool absorb(Neighbour& neighbour) { return fusion_.absorb(neighbour); }

  void start(Start& start) {
    tiling_ = CopyTiling(view_, fusion_.load.stored().bytes(), value_bytes_);
    const std::string definitions = fusion_.definitions() + tiling_.source(in_frame_, padding_.has_value());
    kernel_ = RuntimeKernel({"lib/dsp/copy/strided_copy.rtc.cuh", definitions, "StridedCopy<Load, Store, Layout>"},
                            start, tiling_.shared_bytes());
  }

  void launch(const GpuBlock& block) const { launch(block, 0, 0, block.steps()); }

  /// For some of the block's steps, from these frames of its input and output. Fragments can only start at its first.
  void launch(const GpuBlock& block, std::int64_t from, std::int64_t to, std::int64_t steps) const {
    const CopyJob job{static_cast<const char*>(block.input().data) + from * block.input().frame_bytes,
                      static_cast<char*>(block.output().data) + to * block.output().frame_bytes,
                      steps,
                      (block.input().frames - from) * in_frame_,
                      padding_.value_or(Padding{}),
                      fusion_.load.arguments(block),
                      fusion_.store.arguments(block)};
    kernel_.launch(tiling_.tiles(job.frames), job, block.stream());
  }

 private:
  KernelFusion fusion_;
  StridedView view_;
  std::optional<Padding> padding_;
  std::int64_t in_frame_ = 1;
  std::int64_t value_bytes_ = 1;
  CopyTiling tiling_;
  RuntimeKernel kernel_;
};

}  // namespace millrace
