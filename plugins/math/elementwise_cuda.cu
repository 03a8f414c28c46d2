// The stages of this plugin are compiled as one file, since each CUDA file takes long to build.
#include <millrace/stage.hpp>

#include "math/mix_cuda.cuh"
#include "math/power_cuda.cuh"

namespace millrace {

MILLRACE_STAGE("power", PowerCuda)
MILLRACE_STAGE("mix", MixCuda)

}  // namespace millrace
