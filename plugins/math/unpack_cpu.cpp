#include <millrace/stage.hpp>

#include "math/unpack.hpp"

namespace millrace {
namespace {

struct UnpackCpu : Unpack {
  void process(CpuBlock block) const {
    with_decoder([&]<class Decoder>(const Decoder& decoder) {
      unpack_frames(tiling_, decoder, block.in<std::uint8_t>().data(), block.out<typename Decoder::Result>().data(),
                    block.output().frames);
    });
  }
};

}  // namespace

MILLRACE_STAGE_WITH("unpack", UnpackCpu, MR_INTERNAL)

}  // namespace millrace
