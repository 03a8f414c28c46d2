#include <cstring>
#include <millrace/stage.hpp>

#include "transfer/d2h.hpp"
#include "transfer/h2d.hpp"
#include "transfer/spill.hpp"

namespace millrace {
namespace {

/// Runs only on a back end that acts as a GPU. The CPU back end leaves copies idle.
template <class Direction>
struct CopyCpu : Direction {
  void process(CpuBlock block) const { std::memcpy(block.output().data, block.input().data, block.in<char>().size()); }
};

struct SpillCpu : Spill {
  void process(CpuBlock block) const {
    block.produced(kept_frames(block));
    std::memcpy(block.output().data, block.input().data, kept_frames(block) * block.input().frame_bytes);
  }
};

}  // namespace

MILLRACE_STAGE_WITH("h2d", CopyCpu<HostToDevice>, MR_COPIES_TO_GPU)
MILLRACE_STAGE_WITH("d2h", CopyCpu<DeviceToHost>, MR_COPIES_TO_CPU)
MILLRACE_STAGE_WITH("spill", SpillCpu, MR_SPILLS | MR_INTERNAL)

}  // namespace millrace
