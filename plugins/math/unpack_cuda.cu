#include <millrace/stage.hpp>

#include "lib/dsp/unpack.cuh"
#include "math/unpack.hpp"

namespace millrace {
namespace {

struct UnpackCuda : Unpack {
  void process(GpuBlock block) const {
    with_decoder([&]<class Decoder>(const Decoder& decoder) {
      launch_unpack(block.stream(), tiling_, decoder, block.in<std::uint8_t>().data(),
                    block.out<typename Decoder::Result>().data(), block.output().frames);
    });
  }
};

}  // namespace

MILLRACE_STAGE_WITH("unpack", UnpackCuda, MR_INTERNAL)

}  // namespace millrace
