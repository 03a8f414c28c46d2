// A cached file copied to the GPU by hand, with no work done on it there, as the baseline for few cores.
//
// Usage: hand_written_upload FILE PASSES LAST_BYTES SETTING...
// A setting is map,WINDOW_MIB or pread,THREADS,BLOCK_MIB. For each it prints the rate in GB/s, and appends to
// LAST_BYTES the last mebibyte of the file as the GPU has it.
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
constexpr long mib = 1 << 20;
constexpr long device_bytes = 512 * mib;

void require(bool good, const char* what) {
  if (good) return;
  std::fprintf(stderr, "hand_written_upload: %s\n", what);
  std::_Exit(1);
}
void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

struct Job {
  int file;
  long file_bytes;
  long total_bytes;
  char* device;  ///< A ring, in which each byte of the stream has its place.

  double rate_since(Clock::time_point began) const {
    return static_cast<double>(total_bytes) / std::chrono::duration<double>(Clock::now() - began).count() / 1e9;
  }
};

/// Each window is pinned while the one before is being copied.
double by_mapping(const Job& job, long window) {
  const auto release = [&](void* pages) {
    if (pages == nullptr) return;
    check(cudaStreamSynchronize(nullptr));
    check(cudaHostUnregister(pages));
    munmap(pages, window);
  };
  const Clock::time_point began = Clock::now();
  void* before = nullptr;
  for (long at = 0; at < job.total_bytes; at += window) {
    void* const pages = mmap(nullptr, window, PROT_READ, MAP_SHARED, job.file, at % job.file_bytes);
    require(pages != MAP_FAILED, "cannot map the file");
    check(cudaHostRegister(pages, window, cudaHostRegisterReadOnly));
    release(before);
    check(cudaMemcpyAsync(job.device + at % device_bytes, pages, window, cudaMemcpyHostToDevice, nullptr));
    before = pages;
  }
  release(before);
  return job.rate_since(began);
}

/// Each thread reads into one of its two pinned buffers while the other is being copied.
double by_pread(const Job& job, int threads, long block) {
  void* buffers = nullptr;
  check(cudaHostAlloc(&buffers, 2 * block * threads, cudaHostAllocDefault));
  std::vector<cudaStream_t> streams(std::size_t{2} * threads);
  for (cudaStream_t& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  std::atomic<long> next = 0;
  std::barrier together(threads + 1);
  const auto work = [&](int thread) {
    check(cudaSetDevice(0));
    together.arrive_and_wait();
    for (int turn = 0;; ++turn) {
      const int lane = 2 * thread + turn % 2;
      char* const buffer = static_cast<char*>(buffers) + lane * block;
      check(cudaStreamSynchronize(streams[lane]));
      const long at = next.fetch_add(block);
      if (at >= job.total_bytes) break;
      require(pread(job.file, buffer, block, at % job.file_bytes) == block, "short read");
      check(cudaMemcpyAsync(job.device + at % device_bytes, buffer, block, cudaMemcpyHostToDevice, streams[lane]));
    }
  };
  std::vector<std::jthread> readers(threads);
  for (int thread = 0; thread < threads; ++thread) readers[thread] = std::jthread(work, thread);
  together.arrive_and_wait();
  const Clock::time_point began = Clock::now();
  readers.clear();
  check(cudaDeviceSynchronize());
  const double rate = job.rate_since(began);
  for (cudaStream_t stream : streams) check(cudaStreamDestroy(stream));
  check(cudaFreeHost(buffers));
  return rate;
}

double run(const Job& job, const char* setting) {
  std::istringstream fields(setting);
  std::string way;
  std::getline(fields, way, ',');
  int threads = 1;
  long mebibytes = 0;
  char comma = 0;
  if (way == "pread") fields >> threads >> comma;
  fields >> mebibytes;
  require(threads > 0 && mebibytes > 0 && device_bytes % (mebibytes * mib) == 0, "bad setting");
  return way == "map" ? by_mapping(job, mebibytes * mib) : by_pread(job, threads, mebibytes * mib);
}

}  // namespace

int main(int count, char** arguments) {
  require(count > 4, "usage: hand_written_upload FILE PASSES LAST_BYTES SETTING...");
  const int file = open(arguments[1], O_RDONLY);
  const long file_bytes = lseek(file, 0, SEEK_END);
  require(file_bytes > 0 && file_bytes % device_bytes == 0, "the file must be a multiple of 512 MiB");
  void* device = nullptr;
  check(cudaMalloc(&device, device_bytes));
  const Job job{file, file_bytes, file_bytes * std::strtol(arguments[2], nullptr, 10), static_cast<char*>(device)};
  std::ofstream last_bytes(arguments[3]);
  std::vector<char> last(mib);
  for (const char* setting : std::span(arguments + 4, arguments + count)) {
    check(cudaMemset(device, 0, device_bytes));
    check(cudaDeviceSynchronize());
    std::printf("%s %.3f\n", setting, run(job, setting));
    check(cudaMemcpy(last.data(), job.device + device_bytes - mib, mib, cudaMemcpyDeviceToHost));
    require(last_bytes.write(last.data(), mib).flush().good(), "cannot write the last bytes");
  }
}
