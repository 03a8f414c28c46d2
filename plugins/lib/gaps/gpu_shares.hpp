// A block's shares on the GPU, for a fragment that sets lost values back to zero. See zero_lost.hpp.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/gaps/gap_marks.hpp"
#include "lib/gpu/device_buffer.cuh"

namespace millrace {

class GpuShares {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }

  /// Null if the port has no gap.
  const SpanTableView<float>* upload(const GpuBlock& block, const mr_port& port, const Shape& shape) {
    return has_gaps(port) ? lanes_[block.lane()].upload(shares_of(port, shape), block.stream()) : nullptr;
  }

 private:
  std::deque<DeviceBuffer> lanes_;
};

}  // namespace millrace
