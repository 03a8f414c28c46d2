// Sets the lost values of a block's output back to zero, on the GPU. See zero_lost.hpp.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/gaps/gap_marks.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/gpu/launch.cuh"

namespace millrace {

template <class T>
struct ZeroIfLost {
  const SpanTableView<float>* shares;
  std::int64_t elements;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    if (shares->at(i / elements, i % elements) == 0) out[i] = T{};
  }
};

class GpuGapZeroer {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }

  void zero_lost(const GpuBlock& block, const Stream& out) {
    if (!has_gaps(block.output())) return;
    const auto* shares = lanes_[block.lane()].upload(shares_of(block.output(), out.shape()), block.stream());
    with_opaque_type(out.dtype, [&]<class T>(T) {
      launch_each(block.stream(), std::ssize(block.out<T>()),
                  ZeroIfLost<T>{shares, out.elements(), block.out<T>().data()});
    });
  }

 private:
  std::deque<DeviceBuffer> lanes_;
};

}  // namespace millrace
