#include <array>
#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gaps/zero_lost.cuh"
#include "lib/jit/cuda_source.hpp"
#include "lib/jit/runtime_kernel.hpp"
#include "math/map.hpp"

namespace millrace {
namespace {

class MapCuda : public Map {
 public:
  void start(Start& start) {
    upload_operands(start);
    if (!out_.dtype.is_float()) clipped_ = start.gpu_counter("clipped", clipped_warning);
    kernel_ = std::make_unique<RuntimeKernel>(cuda_source(program_, operands_, single_, out_.dtype), "map", start);
    zeroer_.start(start);
  }

  void process(GpuBlock block) {
    std::int64_t elements = out_.elements();
    std::int64_t count = block.steps() * elements;
    std::array<const void*, 2 + 2 * max_operands> pointers{block.output().data, clipped_};
    for (int i = 0; i < std::ssize(operands_); ++i) {
      pointers[2 + 2 * i] = data_of(i, block);
      pointers[3 + 2 * i] = operands_[i].table;
    }
    std::array<void*, 2 + pointers.size()> arguments{&count, &elements};
    for (std::size_t i = 0; i < pointers.size(); ++i) arguments[2 + i] = static_cast<void*>(&pointers[i]);
    kernel_->launch(count, arguments.data(), block.stream());
    zeroer_.zero_lost(block, out_);
  }

 private:
  unsigned long long* clipped_ = nullptr;
  std::unique_ptr<RuntimeKernel> kernel_;
  GpuGapZeroer zeroer_;
};

}  // namespace

MILLRACE_STAGE("map", MapCuda)

}  // namespace millrace
