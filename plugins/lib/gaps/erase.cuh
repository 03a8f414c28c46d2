// As erase.hpp, on the GPU.
#pragma once

#include <deque>
#include <millrace/stage/setup.hpp>

#include "lib/gpu/device_buffer.cuh"
#include "lib/gpu/launch.cuh"

namespace millrace {

template <class T>
struct EraseOne {
  const StretchLookup<float>* shares;
  std::int64_t elements;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    if (shares->at(i / elements, i % elements) == 0) out[i] = T{};
  }
};

class DeviceEraser {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }

  void erase_lost(const GpuBlock& block, const Stream& out) {
    if (!has_gaps(block.output())) return;
    const auto* shares = lanes_[block.lane()].upload(shares_of(block.output(), out.shape()), block);
    with_opaque_type(out.dtype, [&]<class T>(T) {
      launch_each(block, std::ssize(block.out<T>()), EraseOne<T>{shares, out.elements(), block.out<T>().data()});
    });
  }

 private:
  std::deque<DeviceBuffer> lanes_;
};

}  // namespace millrace
