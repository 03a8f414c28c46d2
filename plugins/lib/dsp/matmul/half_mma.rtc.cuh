// Products of matrices of 16-bit floats on the tensor cores, from Ampere on. Four warps make each call together.
//
// A is 64 by 16, and is in registers: lane l of warp w has rows 16 w + l / 4 and the eighth after it, and of those,
// columns 2 (l % 4), the next, and the eighth after each. B is in shared memory, where 16 bytes are 8 rows of one
// column, and the columns follow each other. Of the 64 by 64 sums a lane has the same rows, and the same columns of
// each 8.
#pragma once

#include "lib/dsp/matmul/split_products.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"
#include "lib/jit/portable.hpp"

namespace millrace {

/// [column / 8][row / 8][column % 2]
using MmaTile = std::array<float, 32>;

__device__ inline bool is_tiny(float x) { return (x != 0) & (std::fabs(x) < least_split); }

/// Two floats, rounded and side by side in a word.
__device__ inline std::uint32_t pair_of_halves(float low, float high, bool is_bfloat) {
  std::uint32_t word;
  if (is_bfloat) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// A load that the compiler will not put off until its value is needed.
__device__ inline uint4 load_early(const uint4* from) {
  uint4 v;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(from));
  return v;
}

/// All the block's threads copy `Count` values to the start of shared memory, for use as B.
template <unsigned Count, unsigned Threads>
__device__ void copy_factor(const uint4* from) {
  auto* to = shared_memory<uint4>();
#pragma unroll 8
  for (unsigned i = threadIdx.x; i < Count; i += Threads)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to + i)), "l"(from + i) : "memory");
  asm volatile("cp.async.wait_all;" ::: "memory");
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/// Calls of multiply_add lie between these two. Before the end, their sums and their A must not be touched.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void end_products() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// Keeps the compiler from moving its own use of the sums past either of those.
__device__ inline void pin(MmaTile& sums) {
#pragma unroll
  for (int i = 0; i < 32; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

/// Adds Sign * A B to the sums. In units of 16 bytes, B is at `b` in shared memory, and its last 8 rows `Stride` later.
template <bool IsBfloat, int Sign, int Stride>
__device__ __forceinline__ void multiply_add(MmaTile& sums, uint4 a, std::uint32_t b) {
  // The address, the distance to the next 8 rows, and that to the next 8 columns.
  const std::uint32_t start = (shared_address(shared_memory<uint4>()) / 16 & 0x3fff) + (Stride << 16);
  const std::uint64_t matrix = std::uint64_t{start + b} | std::uint64_t{8} << 32;
#define MILLRACE_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define MILLRACE_EMIT(types)                                                                                      \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." types                                                \
               " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25," \
               "%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, 1, %37, 1, 0;"                                  \
               : MILLRACE_FOUR(0), MILLRACE_FOUR(4), MILLRACE_FOUR(8), MILLRACE_FOUR(12), MILLRACE_FOUR(16),      \
                 MILLRACE_FOUR(20), MILLRACE_FOUR(24), MILLRACE_FOUR(28)                                          \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(matrix), "n"(Sign))
  if constexpr (IsBfloat) {
    MILLRACE_EMIT("bf16.bf16");
  } else {
    MILLRACE_EMIT("f16.f16");
  }
#undef MILLRACE_EMIT
#undef MILLRACE_FOUR
}

#else

__device__ inline void begin_products() {}
__device__ inline void end_products() {}
__device__ inline void pin(MmaTile&) {}

template <bool IsBfloat, int Sign, int Stride>
__device__ __forceinline__ void multiply_add(MmaTile& sums, uint4 a, std::uint32_t b) {
  constexpr std::uint32_t signs = Sign < 0 ? 0x80008000 : 0;
  const std::uint32_t* words = shared_memory<std::uint32_t>() + 4 * b + threadIdx.x % 32;
#define MILLRACE_EMIT(types)                                                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" \
      : "+f"(sums[4 * i]), "+f"(sums[4 * i + 1]), "+f"(sums[4 * i + 2]), "+f"(sums[4 * i + 3])                 \
      : "r"(a.x ^ signs), "r"(a.y ^ signs), "r"(a.z ^ signs), "r"(a.w ^ signs), "r"(words[32 * i]),            \
        "r"(words[32 * i + 4 * Stride]))
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if constexpr (IsBfloat) {
      MILLRACE_EMIT("bf16.bf16");
    } else {
      MILLRACE_EMIT("f16.f16");
    }
  }
#undef MILLRACE_EMIT
}

#endif

}  // namespace millrace
