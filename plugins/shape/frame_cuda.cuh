// The frame stage on the GPU.
#pragma once

#include "lib/gpu/launch.cuh"
#include "shape/frame.hpp"

namespace millrace {

template <class T>
struct FrameOne {
  StridedRows rows;
  const T* in;
  std::int64_t valid;
  T* out;
  T padding;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t from = rows.start(i / rows.length) + i % rows.length * rows.inner;
    out[i] = from < valid ? in[from] : padding;
  }
};

struct FrameCuda : Frame {
  void process(GpuBlock block) const {
    mark_gaps(block);
    with_opaque_type(dtype_, [&]<class T>(T) {
      const auto in = block.in<T>();
      const auto out = block.out<T>();
      launch_each(block.stream(), std::ssize(out),
                  FrameOne<T>{rows_, in.data(), std::ssize(in), out.data(), padding<T>()});
    });
  }
};

}  // namespace millrace
