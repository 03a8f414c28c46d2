#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gpu/launch.cuh"
#include "math/convert.hpp"

namespace millrace {
namespace {

template <class From, class To>
struct ConvertOne {
  Conversion<From, To> convert;
  const From* in;
  To* out;
  bool widens;
  unsigned long long* clipped;

  __device__ void operator()(std::int64_t i) const {
    int count = 0;
    out[widens ? 2 * i : i] = convert(in[i], count);
    if (widens) out[2 * i + 1] = convert.zero();
    // The compiler merges a warp's additions into one.
    if (count > 0) atomicAdd(clipped, 1);
  }
};

class ConvertCuda : public Convert {
 public:
  void start(Start& start) {
    if (may_clip()) clipped_ = start.gpu_counter("clipped", clipped_warning);
  }

  void process(GpuBlock block) const {
    with_conversion([&]<class From, class To>(Conversion<From, To> convert) {
      const auto in = block.in<From>();
      launch_each(block.stream(), std::ssize(in),
                  ConvertOne<From, To>{convert, in.data(), block.out<To>().data(), widens(), clipped_});
    });
  }

 private:
  unsigned long long* clipped_ = nullptr;
};

}  // namespace

MILLRACE_STAGE("convert", ConvertCuda)

}  // namespace millrace
