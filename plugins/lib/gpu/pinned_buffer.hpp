// Host memory that kernels can read in place, and that is allocated when it is first needed.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <memory>
#include <millrace/stage/error.hpp>

namespace millrace {

class PinnedBuffer {
 public:
  /// Returns at least `bytes` of memory. Its contents are lost if it has to grow.
  void* reserve(std::size_t bytes) {
    if (bytes <= bytes_) return memory_.get();
    const std::size_t wanted = std::max(2 * bytes, std::size_t{1} << 16);
    void* memory = nullptr;
    if (const cudaError_t status = cudaHostAlloc(&memory, wanted, cudaHostAllocMapped); status != cudaSuccess)
      fail(cudaGetErrorString(status));
    memory_.reset(memory);
    bytes_ = wanted;
    return memory;
  }

 private:
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFreeHost};
  std::size_t bytes_ = 0;
};

}  // namespace millrace
