// Launches a function object as a kernel.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "lib/dsp/rounding.hpp"

namespace millrace {

constexpr int warp_size = 32;

template <class Body>
__global__ void each_index(std::int64_t count, Body body) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}

/// Queues body(i) for every i below `count`, on the stream.
template <class Body>
void launch_each(cudaStream_t stream, std::int64_t count, Body body) {
  constexpr int threads = 256;
  // Enough to fill a large GPU twice over; each thread then takes several indices.
  constexpr std::int64_t max_blocks = 2048;
  if (count == 0) return;
  each_index<<<std::min(divide_up(count, threads), max_blocks), threads, 0, stream>>>(count, body);
}

}  // namespace millrace
