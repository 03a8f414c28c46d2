// The product of two panels in shared memory, each of 64 rows of 32 bytes, by four warps together. On Hopper it is one
// instruction, which runs on while the warps do other things.
#pragma once

#include "lib/gpu/byte_mma.cuh"

namespace millrace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool are_panel_products_async = true;
#else
constexpr bool are_panel_products_async = false;
#endif

/// Each warp has 16 of the 64 rows, as 8 matrices of 8 columns.
using PanelSums = std::array<MmaSums, 8>;

/// Where a panel begins. The part that is a constant is kept apart, so that it costs one addition.
struct Panel {
  const unsigned char* base;
  int offset;
};

#define MILLRACE_FOUR_SUMS(i) \
  "+r"(sums[i].upper_even), "+r"(sums[i].upper_odd), "+r"(sums[i].lower_even), "+r"(sums[i].lower_odd)
#define MILLRACE_PANEL_SUMS                                                                                          \
  MILLRACE_FOUR_SUMS(0), MILLRACE_FOUR_SUMS(1), MILLRACE_FOUR_SUMS(2), MILLRACE_FOUR_SUMS(3), MILLRACE_FOUR_SUMS(4), \
      MILLRACE_FOUR_SUMS(5), MILLRACE_FOUR_SUMS(6), MILLRACE_FOUR_SUMS(7)

/// Adds A times the transpose of B to the sums. A panel is made of pieces of 8 rows of 16 bytes, and the piece below
/// one is `Down` bytes further on, and that to its right `Right`.
template <bool SignedA, bool SignedB, int Down, int Right>
__device__ void add_panel_product(PanelSums& sums, Panel a, Panel b) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  const auto describe = [](Panel panel) {
    const unsigned low =
        static_cast<unsigned>(__cvta_generic_to_shared(panel.base)) / 16 + panel.offset / 16 + (Right / 16 << 16);
    return std::uint64_t{Down / 16} << 32 | low;
  };
#define MILLRACE_EMIT(types)                                                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32." types                                                    \
               " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26," \
               "%27,%28,%29,%30,%31},%32,%33,1;"                                                                      \
               : MILLRACE_PANEL_SUMS                                                                                  \
               : "l"(describe(a)), "l"(describe(b)))
  MILLRACE_WITH_BYTE_TYPES(MILLRACE_EMIT, SignedA, SignedB)
#undef MILLRACE_EMIT
#else
  const auto rows = [](Panel panel, unsigned piece) {
    const auto* const words =
        reinterpret_cast<const std::uint32_t*>(panel.base + panel.offset + piece * Down) + threadIdx.x % 32;
    return ByteRows{words[0], words[Right / 4]};
  };
  const unsigned upper = threadIdx.x / 32 % 4 * 2;
#pragma unroll
  for (int i = 0; i < 8; ++i) mma_16x8<SignedA, SignedB>(sums[i], rows(a, upper), rows(a, upper + 1), rows(b, i));
#endif
}

/// Comes before each group of products.
__device__ inline void begin_panel_products() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
}

__device__ inline void end_panel_products() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
#endif
}

/// Waits for all but the latest few groups.
template <int Latest>
__device__ void wait_for_panel_products() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Latest) : "memory");
#endif
}

/// Keeps the compiler from moving the use of the sums across a wait.
__device__ inline void pin_sums([[maybe_unused]] PanelSums& sums) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("" : MILLRACE_PANEL_SUMS::"memory");
#endif
}

#undef MILLRACE_PANEL_SUMS
#undef MILLRACE_FOUR_SUMS

}  // namespace millrace
