// The stages of this plugin are compiled as one file, since each CUDA file takes long to build.
#include <millrace/stage.hpp>

#include "shape/frame_cuda.cuh"
#include "shape/transpose_slice_cuda.cuh"

namespace millrace {

MILLRACE_STAGE("frame", FrameCuda)
MILLRACE_STAGE("transpose", ViewCuda<Transpose>)
MILLRACE_STAGE("slice", ViewCuda<Slice>)

}  // namespace millrace
