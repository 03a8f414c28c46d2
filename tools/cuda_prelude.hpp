// What clang-tidy needs in order to parse our CUDA files. Clang's own CUDA headers do not work with
// toolkits newer than it is.
#pragma once
#pragma clang system_header

#include <math.h>
#include <stdlib.h>

#define __CUDACC__
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/host_defines.h>
#undef __noinline__
#undef __CUDACC__
#include <cuda_runtime.h>
#define __CUDACC__
#include <__clang_cuda_builtin_vars.h>

extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
__device__ unsigned long long atomicAdd(unsigned long long*, unsigned long long);
