// Products of matrices of 8-bit integers on the tensor cores. All 32 threads of a warp make each call together.
//
// In an 8 by 16 matrix of bytes, lane l holds bytes 4 * (l % 4) to 4 * (l % 4) + 3 of row l / 4, in one word. In an 8
// by 8 matrix of sums, it holds columns 2 * (l % 4) and the next of row l / 4.
#pragma once

#include "lib/gpu/compiled_arch.hpp"
#include "lib/jit/portable.hpp"

// Calls `emit` with the part of an instruction's name that says which of its two factors are signed.
#define MILLRACE_WITH_BYTE_TYPES(emit, signed_a, signed_b) \
  if constexpr ((signed_a) && (signed_b)) {                \
    emit("s8.s8");                                         \
  } else if constexpr (signed_a) {                         \
    emit("s8.u8");                                         \
  } else if constexpr (signed_b) {                         \
    emit("u8.s8");                                         \
  } else {                                                 \
    emit("u8.u8");                                         \
  }

namespace millrace {

/// A lane's part of 8 rows of 32 bytes: its word of the left half, and its word of the right.
struct ByteRows {
  std::uint32_t left, right;
};

/// A lane's part of a 16 by 8 matrix of sums: two of the upper 8 rows, and two of the lower.
struct MmaSums {
  int upper_even, upper_odd, lower_even, lower_odd;
};

template <bool Signed>
__device__ int byte_of(std::uint32_t word, unsigned index) {
  const auto value = static_cast<int>(word >> 8 * index & 0xffU);
  return Signed && value >= 128 ? value - 256 : value;
}

/// Adds A times the transpose of B to 8 by 8 sums, for 8 by 16 bytes of each. A test passes a lower `Arch` to run an
/// older card's code.
template <bool SignedA, bool SignedB, int Arch>
__device__ void mma_8x8(int& even, int& odd, std::uint32_t a, std::uint32_t b) {
  if constexpr (Arch >= 750 && compiled_arch >= 750) {
#define MILLRACE_EMIT(types)                                                          \
  asm("mma.sync.aligned.m8n8k16.row.col.s32." types ".s32 {%0,%1},{%2},{%3},{%0,%1};" \
      : "+r"(even), "+r"(odd)                                                         \
      : "r"(a), "r"(b))
    MILLRACE_WITH_BYTE_TYPES(MILLRACE_EMIT, SignedA, SignedB)
#undef MILLRACE_EMIT
  } else {
    const unsigned lane = threadIdx.x % 32;
    for (unsigned word = 0; word < 4; ++word) {
      const std::uint32_t row = __shfl_sync(~0U, a, lane / 4 * 4 + word);
      const std::uint32_t for_even = __shfl_sync(~0U, b, lane % 4 * 8 + word);
      const std::uint32_t for_odd = __shfl_sync(~0U, b, lane % 4 * 8 + 4 + word);
      for (unsigned i = 0; i < 4; ++i) {
        even += byte_of<SignedA>(row, i) * byte_of<SignedB>(for_even, i);
        odd += byte_of<SignedA>(row, i) * byte_of<SignedB>(for_odd, i);
      }
    }
  }
}

/// Likewise for an A of 16 rows, and 32 bytes in each row.
template <bool SignedA, bool SignedB, int Arch = 800>
__device__ void mma_16x8(MmaSums& sums, ByteRows upper, ByteRows lower, ByteRows b) {
  if constexpr (Arch >= 800 && compiled_arch >= 800) {
#define MILLRACE_EMIT(types)                                                                                   \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" \
      : "+r"(sums.upper_even), "+r"(sums.upper_odd), "+r"(sums.lower_even), "+r"(sums.lower_odd)               \
      : "r"(upper.left), "r"(lower.left), "r"(upper.right), "r"(lower.right), "r"(b.left), "r"(b.right))
    MILLRACE_WITH_BYTE_TYPES(MILLRACE_EMIT, SignedA, SignedB)
#undef MILLRACE_EMIT
  } else {
    mma_8x8<SignedA, SignedB, Arch>(sums.upper_even, sums.upper_odd, upper.left, b.left);
    mma_8x8<SignedA, SignedB, Arch>(sums.lower_even, sums.lower_odd, lower.left, b.left);
    mma_8x8<SignedA, SignedB, Arch>(sums.upper_even, sums.upper_odd, upper.right, b.right);
    mma_8x8<SignedA, SignedB, Arch>(sums.lower_even, sums.lower_odd, lower.right, b.right);
  }
}

}  // namespace millrace
