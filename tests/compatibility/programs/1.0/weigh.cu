// Weighs even frames by 2 and odd ones by 3, on the GPU alone, and counts them there.
#include <millrace/stage.hpp>

namespace {

__global__ void weigh(const float* in, float* out, std::int64_t first, std::int64_t count, const float* weights,
                      unsigned long long* seen) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  out[i] = weights[(first + i) % 2] * in[i];
  atomicAdd(seen, 1ULL);
}

struct Weigh {
  const float* weights = nullptr;
  unsigned long long* seen = nullptr;

  void describe(millrace::Description& stage) { stage.stateless(); }
  millrace::Stream configure(const millrace::Stream& in) const { return in.expect<float>(); }
  void start(millrace::Start& start) {
    weights = start.upload(std::vector{2.0F, 3.0F});
    seen = start.gpu_counter("seen");
  }
  void process(millrace::GpuBlock block) const {
    const mr_port& in = block.input();
    weigh<<<(in.frames + 255) / 256, 256, 0, block.stream()>>>(block.in<float>().data(), block.out<float>().data(),
                                                               in.position, in.frames, weights, seen);
  }
};

}  // namespace

MILLRACE_STAGE("weigh", Weigh)
