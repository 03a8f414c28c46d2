// The transpose and slice stages on the GPU. Both copy through a strided view.
#pragma once

#include "lib/gpu/launch.cuh"
#include "shape/slice.hpp"
#include "shape/transpose.hpp"

namespace millrace {

template <class T>
struct CopyOne {
  StridedView view;
  const T* in;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    out[i] = in[view.row_start(i / view.row_length()) + i % view.row_length() * view.row_stride()];
  }
};

template <class Stage>
struct ViewCuda : Stage {
  void process(GpuBlock block) const {
    with_opaque_type(this->dtype_, [&]<class T>(T) {
      launch_each(block.stream(), std::ssize(block.out<T>()),
                  CopyOne<T>{this->view_, block.in<T>().data(), block.out<T>().data()});
    });
  }
};

}  // namespace millrace
