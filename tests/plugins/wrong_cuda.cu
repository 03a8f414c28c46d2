// A stage whose GPU code breaks the plugin contract in the way that `fault` names.
#include <millrace/stage.hpp>

namespace {

__global__ void scale(const float* in, float* out, std::size_t count, float gain) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = gain * in[i];
}

/// Ends by itself, since nothing can end a kernel from outside.
__global__ void dawdle(long long cycles) {
  for (const long long began = clock64(); clock64() - began < cycles;) {
  }
}

struct WrongOnGpu {
  std::string fault;

  void describe(millrace::Description& stage) { stage.stateless().param("fault", fault, "").required(); }
  millrace::Stream configure(const millrace::Stream& in) const { return in.expect<float>(); }
  void process(millrace::CpuBlock block) const { std::ranges::copy(block.in<float>(), block.out<float>().begin()); }

  void process(millrace::GpuBlock block) const {
    const std::size_t count = block.in<float>().size();
    const bool is_late = block.input().position >= 1 << 20;
    if (fault == "illegal" && is_late) scale<<<1, 1, 0, block.stream()>>>(nullptr, nullptr, 1, 1);
    if (fault == "hangs" && block.input().position == 1 << 20) dawdle<<<1, 1, 0, block.stream()>>>(6'000'000'000);
    const std::size_t blocks = std::max<std::size_t>((count + (fault == "unwritten" ? 0 : 255)) / 256, 1);
    scale<<<blocks, fault == "launch" ? 4096 : 256, 0, fault == "stream" ? nullptr : block.stream()>>>(
        block.in<float>().data(), block.out<float>().data(), fault == "overruns" ? blocks * 256 : count,
        fault == "differs" ? 1.001F : 1);
  }
};

}  // namespace

MILLRACE_STAGE("wrong_on_gpu", WrongOnGpu)
