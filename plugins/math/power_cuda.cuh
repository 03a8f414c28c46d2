// The power stage on the GPU.
#pragma once

#include "lib/gaps/zero_lost.cuh"
#include "lib/gpu/launch.cuh"
#include "math/power.hpp"

namespace millrace {

template <class T>
struct PowerOfOne {
  const T* in;
  RealOf<T>* out;
  bool db;

  __device__ void operator()(std::int64_t i) const {
    const RealOf<T> power = power_of(in[i]);
    out[i] = db ? 10 * std::log10(power) : power;
  }
};

struct PowerCuda : Power {
  GpuGapZeroer zeroer;

  void start(Start& start) { zeroer.start(start); }
  void process(GpuBlock block) {
    with_float_type(dtype_, [&]<class T>(T) {
      launch_each(block.stream(), std::ssize(block.in<T>()),
                  PowerOfOne<T>{block.in<T>().data(), block.out<RealOf<T>>().data(), db_});
    });
    if (db_) zeroer.zero_lost(block, out_);
  }
};

}  // namespace millrace
