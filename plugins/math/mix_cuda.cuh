// The mix stage on the GPU.
#pragma once

#include "lib/gpu/launch.cuh"
#include "math/mix.hpp"

namespace millrace {

template <class T>
struct MixOne {
  Phase phase;
  std::int64_t position;
  std::int64_t elements;
  const T* in;
  Complex<RealOf<T>>* out;

  __device__ void operator()(std::int64_t i) const {
    out[i] = phase.phasor<RealOf<T>>(position + i / elements) * in[i];
  }
};

struct MixCuda : Mix {
  void process(GpuBlock block) const {
    check_shift(block);
    with_float_type(dtype_, [&]<class T>(T) {
      launch_each(block.stream(), std::ssize(block.in<T>()),
                  MixOne<T>{phase_, block.input().position, elements_, block.in<T>().data(),
                            block.out<Complex<RealOf<T>>>().data()});
    });
  }
};

}  // namespace millrace
