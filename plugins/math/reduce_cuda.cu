// The stages of this plugin are compiled as one file, since each CUDA file takes long to build.
#include <millrace/stage.hpp>

#include "math/integrate_cuda.cuh"
#include "math/reduce_cuda.cuh"

namespace millrace {

MILLRACE_STAGE("integrate", IntegrateCuda)
MILLRACE_STAGE("reduce", ReduceCuda)

}  // namespace millrace
