// The main job written by hand, as the baseline for `pipeline`: threads pread a file of four
// interleaved antennas into pinned memory, then H2D, FFT 4096, beams, D2H on streams of their own.
//
// Usage: hand_written FILE ci16|cf32 WEIGHTS LAST_BLOCK PASSES THREADS,STREAMS_EACH,BLOCK_KIB...
// WEIGHTS is raw cf32 of shape [beams, 4]. For each setting it prints the seconds from the first read
// to the last copy, and writes the result of the file's last block to LAST_BLOCK.
#include <cufft.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int antennas = 4;
constexpr int points = 4096;
constexpr int max_beams = 4;

__constant__ float2 weights[max_beams * antennas];  // NOLINT(modernize-avoid-c-arrays)

void require(bool good, const char* what) {
  if (good) return;
  std::fprintf(stderr, "hand_written: %s\n", what);
  std::_Exit(1);
}
void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }
void check(cufftResult status) { require(status == CUFFT_SUCCESS, "cuFFT failed"); }

template <class Sample>
struct alignas(16) Frame {
  Sample antenna[antennas];  // NOLINT(modernize-avoid-c-arrays)
};

/// [spectrum, time, antenna] to [spectrum, antenna, time], converting on the way.
template <class Sample>
__global__ void unpack(const Frame<Sample>* in, float2* out, float scale) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const Frame<Sample> frame = in[i];
  float2* to = out + std::size_t{i} / points * points * antennas + i % points;
  for (std::size_t a = 0; a < antennas; ++a) to[a * points] = {frame.antenna[a].x * scale, frame.antenna[a].y * scale};
}

__global__ void form_beams(const float2* spectra, float2* out, std::size_t beams) {
  const std::size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  Frame<float2> x;
  for (std::size_t a = 0; a < antennas; ++a) x.antenna[a] = spectra[(i / points * antennas + a) * points + i % points];
  for (std::size_t beam = 0; beam < beams; ++beam) {
    float2 sum{};
    for (int a = 0; a < antennas; ++a) sum = cuCfmaf(weights[beam * antennas + a], x.antenna[a], sum);
    out[(i / points * beams + beam) * points + i % points] = sum;
  }
}

struct Job {
  int file;
  long file_bytes;
  bool integers;
  int beams;
  const char* last_block_path;
  long total_bytes;
};

struct Lane {
  Lane(const Job& job, long block_bytes)
      : in_bytes(block_bytes),
        frames(block_bytes / (job.integers ? 16 : 32)),
        out_bytes(frames * job.beams * long{sizeof(float2)}) {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaHostAlloc(&host_in, in_bytes, cudaHostAllocDefault));
    check(cudaHostAlloc(&host_out, out_bytes, cudaHostAllocDefault));
    check(cudaMalloc(&device_in, in_bytes));
    check(cudaMalloc(&spectra, frames * antennas * sizeof(float2)));
    check(cudaMalloc(&device_out, out_bytes));
    check(cufftPlan1d(&plan, points, CUFFT_C2C, static_cast<int>(frames / points * antennas)));
    check(cufftSetStream(plan, stream));
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    cufftDestroy(plan);
    for (void* memory : {device_in, static_cast<void*>(spectra), static_cast<void*>(device_out)}) cudaFree(memory);
    cudaFreeHost(host_in);
    cudaFreeHost(host_out);
    cudaStreamDestroy(stream);
  }

  void launch(const Job& job) const {
    const auto grid = static_cast<unsigned>(frames / 256);
    check(cudaMemcpyAsync(device_in, host_in, in_bytes, cudaMemcpyHostToDevice, stream));
    if (job.integers) {
      unpack<<<grid, 256, 0, stream>>>(static_cast<const Frame<short2>*>(device_in), spectra, 0x1p-15F);
    } else {
      unpack<<<grid, 256, 0, stream>>>(static_cast<const Frame<float2>*>(device_in), spectra, 1);
    }
    check(cufftExecC2C(plan, spectra, spectra, CUFFT_FORWARD));
    form_beams<<<grid, 256, 0, stream>>>(spectra, device_out, job.beams);
    check(cudaGetLastError());
    check(cudaMemcpyAsync(host_out, device_out, out_bytes, cudaMemcpyDeviceToHost, stream));
  }

  long in_bytes, frames, out_bytes;
  cudaStream_t stream{};
  cufftHandle plan{};
  void* host_in{};
  char* host_out{};
  void* device_in{};
  float2* spectra{};
  float2* device_out{};
};

double run(const Job& job, int threads, int streams_each, long block_bytes) {
  require(job.file_bytes % block_bytes == 0 && block_bytes % (points * 32L) == 0,
          "blocks must divide the file and hold whole spectra");
  std::deque<Lane> lanes;
  // One block on each lane first, so that no kernel is loaded while the clock runs.
  for (int i = 0; i < threads * streams_each; ++i) lanes.emplace_back(job, block_bytes).launch(job);
  check(cudaDeviceSynchronize());

  std::atomic<long> next_offset = 0;
  const Lane* last = nullptr;
  std::barrier together(threads + 1);
  const auto work = [&](int thread) {
    check(cudaSetDevice(0));
    together.arrive_and_wait();
    for (int turn = 0;; ++turn) {
      const Lane& lane = lanes[thread * streams_each + turn % streams_each];
      check(cudaStreamSynchronize(lane.stream));
      const long offset = next_offset.fetch_add(block_bytes);
      if (offset >= job.total_bytes) break;
      require(pread(job.file, lane.host_in, block_bytes, offset % job.file_bytes) == block_bytes, "short read");
      lane.launch(job);
      if (offset + block_bytes == job.total_bytes) last = &lane;
    }
    for (int i = 0; i < streams_each; ++i) check(cudaStreamSynchronize(lanes[thread * streams_each + i].stream));
    together.arrive_and_wait();
  };
  std::vector<std::jthread> readers(threads);
  for (int thread = 0; thread < threads; ++thread) readers[thread] = std::jthread(work, thread);
  together.arrive_and_wait();
  const auto began = std::chrono::steady_clock::now();
  together.arrive_and_wait();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  require(std::ofstream(job.last_block_path).write(last->host_out, last->out_bytes).flush().good(),
          "cannot write the last block");
  return took.count();
}

}  // namespace

int main(int count, char** arguments) {
  require(count > 6, "usage: hand_written FILE ci16|cf32 WEIGHTS LAST_BLOCK PASSES THREADS,STREAMS_EACH,BLOCK_KIB...");
  std::vector<char> raw(sizeof weights);
  const long weight_bytes = std::ifstream(arguments[3]).read(raw.data(), std::ssize(raw)).gcount();
  check(cudaMemcpyToSymbol(weights, raw.data(), raw.size()));
  const int file = open(arguments[1], O_RDONLY);
  require(file >= 0 && weight_bytes > 0, "cannot read the input or the weights");
  const long file_bytes = lseek(file, 0, SEEK_END);
  const Job job{file,
                file_bytes,
                std::string(arguments[2]) == "ci16",
                static_cast<int>(weight_bytes / antennas / 8),
                arguments[4],
                file_bytes * std::strtol(arguments[5], nullptr, 10)};
  for (const char* setting : std::span(arguments + 6, arguments + count)) {
    int threads = 0;
    int streams_each = 0;
    long block_kib = 0;
    char comma = 0;
    std::istringstream(setting) >> threads >> comma >> streams_each >> comma >> block_kib;
    require(threads > 0 && streams_each > 0 && block_kib > 0, "bad setting");
    std::printf("%s %.6f\n", setting, run(job, threads, streams_each, block_kib << 10));
  }
}
