#pragma once

#include <cuda_runtime_api.h>

#include <cstring>
#include <memory>
#include <millrace/stage/block.hpp>
#include <vector>

#include "lib/gaps/stretches.hpp"

namespace millrace {

/// GPU memory that only a block with gaps needs, so a run with no loss never takes any.
class DeviceBuffer {
 public:
  /// What it held is lost if it has to grow.
  void* reserve(std::size_t bytes) {
    if (bytes > bytes_) {
      const std::size_t wanted = std::max({bytes, 2 * bytes_, std::size_t{1} << 16});
      void* memory = nullptr;
      check(cudaMalloc(&memory, wanted));
      memory_.reset(memory);
      bytes_ = wanted;
    }
    return memory_.get();
  }

  /// Queues a copy of the table, for the block's kernels. Each lane needs a buffer of its own for this.
  template <class T>
  const StretchLookup<T>* upload(const Stretches<T>& table, const GpuBlock& block) {
    StretchLookup<T> lookup = table.lookup();
    const std::size_t values_at = sizeof lookup + table.stretches.size() * sizeof(Stretch);
    std::vector<char> bytes(values_at + table.values.size() * sizeof(T));
    char* const to = static_cast<char*>(reserve(bytes.size()));
    lookup.stretches = reinterpret_cast<const Stretch*>(to + sizeof lookup);
    lookup.values = reinterpret_cast<const T*>(to + values_at);
    std::memcpy(bytes.data(), &lookup, sizeof lookup);
    std::memcpy(&bytes[sizeof lookup], table.stretches.data(), values_at - sizeof lookup);
    std::memcpy(&bytes[values_at], table.values.data(), bytes.size() - values_at);
    // A copy from pageable memory has read it by the time that it returns.
    check(cudaMemcpyAsync(to, bytes.data(), bytes.size(), cudaMemcpyHostToDevice, block.stream()));
    return reinterpret_cast<const StretchLookup<T>*>(to);
  }

 private:
  struct Free {
    void operator()(void* memory) const { cudaFree(memory); }
  };

  static void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
  }

  std::unique_ptr<void, Free> memory_;
  std::size_t bytes_ = 0;
};

}  // namespace millrace
