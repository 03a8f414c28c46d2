#include <millrace/stage.hpp>

__global__ void scale(const float* in, float* out, std::size_t count, float gain) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = gain * in[i];
}

struct Gain {
  float gain = 1;

  void describe(millrace::Description& stage) {
    stage.help("Multiplies every sample by a constant.").stateless().elementwise();
    stage.param("gain", gain, "Linear factor.").live();
  }
  millrace::Stream configure(const millrace::Stream& in) const { return in.expect<float>(); }
  void process(millrace::GpuBlock block) const {
    const auto in = block.in<float>();
    scale<<<(in.size() + 255) / 256, 256, 0, block.stream()>>>(in.data(), block.out<float>().data(), in.size(), gain);
  }
  void process(millrace::CpuBlock block) const {
    std::ranges::transform(block.in<float>(), block.out<float>().begin(), [&](float x) { return gain * x; });
  }
};
MILLRACE_STAGE("gain", Gain)
