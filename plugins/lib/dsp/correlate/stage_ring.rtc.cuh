// A ring of buffers in shared memory, which are filled from global memory while a block works on earlier ones.
#pragma once

#include "lib/gpu/async_copy.cuh"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// All threads of a block make each call. Step n uses buffer n % Stages, and is filled `Ahead` steps before its use.
/// It takes Stages * (Bytes + 8) bytes. Hopper copies in bulk, and counts the bytes on a barrier for each buffer.
template <int Threads, int Stages, int Bytes, int Ahead>
struct StageRing {
  static __device__ unsigned char* buffer(unsigned step) { return shared_memory<unsigned char>(step % Stages * Bytes); }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  static __device__ unsigned address(const void* shared) {
    return static_cast<unsigned>(__cvta_generic_to_shared(shared));
  }
  static __device__ unsigned barrier(unsigned step) {
    return address(shared_memory<unsigned long long>(Stages * Bytes) + step % Stages);
  }

  static __device__ void start() {
    if (threadIdx.x < Stages)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier(threadIdx.x)) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
  }

  static __device__ void copy(unsigned step, int offset, const unsigned char* from, int bytes) {
    if (threadIdx.x != 0) return;
    asm volatile(
        "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%3], %2;\n"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
            address(buffer(step) + offset)),
        "l"(from), "r"(bytes), "r"(barrier(step))
        : "memory");
  }

  static __device__ void end_copies(unsigned step) {
    if (threadIdx.x == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier(step)) : "memory");
  }

  static __device__ void wait(unsigned step) {
    asm volatile(
        "{\n.reg .pred is_full;\nagain:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 is_full, [%0], %1;\n"
        "@!is_full bra again;\n}" ::"r"(barrier(step)),
        "r"(step / Stages % 2)
        : "memory");
    __syncthreads();
  }
#else
  static __device__ void start() {}

  static __device__ void copy(unsigned step, int offset, const unsigned char* from, int bytes) {
    auto* const to = reinterpret_cast<uint4*>(buffer(step) + offset);
#pragma unroll 4
    for (int i = static_cast<int>(threadIdx.x); i < bytes / 16; i += Threads)
      start_copy(to + i, reinterpret_cast<const uint4*>(from) + i);
  }

  /// Comes once for each step, even if that has no copy.
  static __device__ void end_copies(unsigned /*step*/) { end_copy_group(); }

  /// Returns when the step's buffer is full, and all threads have come this far.
  static __device__ void wait(unsigned /*step*/) {
    wait_for_copy_groups<Ahead - 1>();
    __syncthreads();
  }
#endif
};

}  // namespace millrace
