#include <millrace/stage.hpp>

#include "lib/gaps/erase.cuh"
#include "lib/gpu/launch.cuh"
#include "math/elementwise.hpp"

namespace millrace {
namespace {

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
  DeviceEraser eraser;

  void start(Start& start) { eraser.start(start); }
  void process(GpuBlock block) {
    with_float_type(dtype_, [&]<class T>(T) {
      launch_each(block, std::ssize(block.in<T>()),
                  PowerOfOne<T>{block.in<T>().data(), block.out<RealOf<T>>().data(), db_});
    });
    if (db_) eraser.erase_lost(block, out_);
  }
};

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
      launch_each(block, std::ssize(block.in<T>()),
                  MixOne<T>{phase_, block.input().position, elements_, block.in<T>().data(),
                            block.out<Complex<RealOf<T>>>().data()});
    });
  }
};

}  // namespace

MILLRACE_STAGE("power", PowerCuda)
MILLRACE_STAGE("mix", MixCuda)

}  // namespace millrace
