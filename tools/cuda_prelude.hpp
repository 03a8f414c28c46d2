// What clang-tidy needs in order to parse our CUDA files. Clang's own CUDA headers do not work with
// toolkits newer than it is.
#pragma once
#pragma clang system_header

// clang-format off
#include <__clang_cuda_math_forward_declares.h>
#include <math.h>
#include <stdlib.h>

// The toolkit's headers are read as host code, but with its attributes defined as for a kernel.
#define __CUDACC__
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <crt/host_defines.h>
#undef __noinline__
#undef __CUDACC__
#include <cuda_runtime.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define __CUDACC__
#include <__clang_cuda_builtin_vars.h>
// clang-format on

extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
__device__ unsigned long long atomicAdd(unsigned long long*, unsigned long long);
__device__ int atomicAdd(int*, int);
__device__ unsigned atomicAdd(unsigned*, unsigned);
__device__ unsigned atomicMax(unsigned*, unsigned);
__device__ unsigned atomicOr(unsigned*, unsigned);
__device__ int __any_sync(unsigned, int);
__device__ int __ffsll(long long);
__device__ float fmaf(float, float, float);
__device__ float __fmul_rn(float, float);
__device__ double __dmul_rn(double, double);
__device__ unsigned __float_as_uint(float);
__device__ float __uint_as_float(unsigned);
__device__ unsigned __byte_perm(unsigned, unsigned, unsigned);
__device__ size_t __cvta_generic_to_shared(const void*);
__device__ void __syncwarp(unsigned = ~0U);
template <class T>
__device__ T __ldg(const T*);
template <class T>
__device__ T __shfl_up_sync(unsigned, T, unsigned);
template <class T>
__device__ T __shfl_xor_sync(unsigned, T, unsigned);
__device__ unsigned __ballot_sync(unsigned, int);
__device__ int __syncthreads_count(int);
__device__ int __syncthreads_or(int);
__device__ long long clock64();
__device__ int __popc(unsigned);
__device__ int __ffs(int);
template <class T>
__device__ T __shfl_down_sync(unsigned, T, unsigned);
template <class T>
__device__ T __shfl_sync(unsigned, T, unsigned);
