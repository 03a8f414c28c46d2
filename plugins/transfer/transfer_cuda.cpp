#include <cuda_runtime_api.h>

#include <millrace/stage.hpp>

#include "transfer/d2h.hpp"
#include "transfer/h2d.hpp"
#include "transfer/spill.hpp"

namespace millrace {
namespace {

template <class Direction, cudaMemcpyKind Kind>
struct CopyCuda : Direction {
  void process(GpuBlock block) const {
    const cudaError_t status =
        cudaMemcpyAsync(block.output().data, block.input().data, block.in<char>().size(), Kind, block.stream());
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
  }
};

struct SpillCuda : Spill {
  void process(GpuBlock block) const {
    block.produced(kept_frames(block));
    const cudaError_t status =
        cudaMemcpyAsync(block.output().data, block.input().data, kept_frames(block) * block.input().frame_bytes,
                        cudaMemcpyDeviceToDevice, block.stream());
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
  }
};

using Upload = CopyCuda<HostToDevice, cudaMemcpyHostToDevice>;
using Download = CopyCuda<DeviceToHost, cudaMemcpyDeviceToHost>;

}  // namespace

MILLRACE_STAGE_WITH("h2d", Upload, MR_COPIES_TO_GPU)
MILLRACE_STAGE_WITH("d2h", Download, MR_COPIES_TO_CPU)
MILLRACE_STAGE_WITH("spill", SpillCuda, MR_SPILLS | MR_INTERNAL)

}  // namespace millrace
