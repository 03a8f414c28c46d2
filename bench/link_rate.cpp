// Prints the rate, in GB/s, of large copies of random data from pinned memory to the GPU. With the argument `memory`
// they are within the GPU, and each byte counts twice, as it is read and written. With `both SHARE`, that share of the
// bytes is copied back meanwhile, and is not counted.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "link_rate: %s\n", cudaGetErrorString(status));
  std::_Exit(1);
}

constexpr std::size_t random_bytes = 256 << 20;

double rate_of_copies(void* to, const void* from, std::size_t bytes) {
  constexpr int copies = 16;
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < copies; ++i) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, nullptr));
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  return copies * static_cast<double>(bytes) / took.count() / 1e9;
}

char* on_gpu(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return static_cast<char*>(memory);
}

double memory_rate(const void* random) {
  constexpr std::size_t bytes = 4 * random_bytes;
  char* const from = on_gpu(bytes);
  for (std::size_t at = 0; at < bytes; at += random_bytes)
    check(cudaMemcpy(from + at, random, random_bytes, cudaMemcpyHostToDevice));
  return 2 * rate_of_copies(on_gpu(bytes), from, bytes);
}

double rate_both_ways(char* host, double share) {
  constexpr std::size_t block = 8 << 20;
  constexpr int blocks = 1024;
  std::array<cudaStream_t, 6> streams{};
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
  char* const device = on_gpu(streams.size() * block);
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < blocks; ++i) {
    const std::size_t lane = i % streams.size();
    check(cudaMemcpyAsync(device + lane * block, host + lane * block, block, cudaMemcpyDefault, streams[lane]));
    check(cudaMemcpyAsync(host + random_bytes / 2 + lane * block, device + lane * block,
                          static_cast<std::size_t>(share * block), cudaMemcpyDefault, streams[lane]));
  }
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  return blocks * static_cast<double>(block) / took.count() / 1e9;
}

}  // namespace

int main(int count, char** arguments) {
  void* host = nullptr;
  check(cudaHostAlloc(&host, random_bytes, cudaHostAllocDefault));
  std::generate_n(static_cast<std::uint64_t*>(host), random_bytes / 8, std::mt19937_64());
  if (count > 2) {
    std::printf("%.3f\n", rate_both_ways(static_cast<char*>(host), std::min(std::strtod(arguments[2], nullptr), 1.0)));
    return 0;
  }
  const bool is_within = count > 1 && std::string_view(arguments[1]) == "memory";
  std::printf("%.3f\n", is_within ? memory_rate(host) : rate_of_copies(on_gpu(random_bytes), host, random_bytes));
}
