// Prints the rate, in GB/s, of large copies of random data from pinned memory to the GPU.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "link_rate: %s\n", cudaGetErrorString(status));
  std::_Exit(1);
}

}  // namespace

int main() {
  constexpr std::size_t bytes = 256 << 20;
  constexpr int copies = 16;
  void* host = nullptr;
  void* device = nullptr;
  check(cudaHostAlloc(&host, bytes, cudaHostAllocDefault));
  check(cudaMalloc(&device, bytes));
  std::generate_n(static_cast<std::uint64_t*>(host), bytes / 8, std::mt19937_64());
  check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < copies; ++i) check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, nullptr));
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::printf("%.3f\n", copies * static_cast<double>(bytes) / took.count() / 1e9);
}
