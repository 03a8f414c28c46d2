// The second output of integrate and correlate on the GPU.
#pragma once

#include "lib/gpu/accumulator.cuh"

namespace millrace {

struct WriteWeight {
  const SpanTableView<GapCorrection>* corrections;
  std::int64_t elements;
  float* weights;

  __device__ void operator()(std::int64_t i) const {
    weights[i] = corrections != nullptr ? corrections->at(i / elements, i % elements).share : 1;
  }
};

inline void write_weights(const GpuBlock& block, const SpanTableView<GapCorrection>* corrections) {
  const std::span<float> weights = block.out<float>(1);
  launch_each(block.stream(), std::ssize(weights),
              WriteWeight{corrections, block.output(1).frame_bytes / std::int64_t{sizeof(float)}, weights.data()});
}

}  // namespace millrace
