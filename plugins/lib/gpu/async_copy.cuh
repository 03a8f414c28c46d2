// Copies from global to shared memory that a thread need not wait for. Before Ampere they are plain copies.
#pragma once

#include "lib/gpu/compiled_arch.hpp"

namespace millrace {

template <class T>
__device__ void start_copy(T* shared, const T* global) {
  static_assert(sizeof(T) == 16 && alignof(T) == 16);
  if constexpr (compiled_arch >= 800) {
    const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
  } else {
    *shared = *global;
  }
}

/// Makes one group of the copies that this thread has started since the last call.
__device__ inline void end_copy_group() {
  if constexpr (compiled_arch >= 800) asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all of this thread's groups but the latest few.
template <int Latest>
__device__ void wait_for_copy_groups() {
  if constexpr (compiled_arch >= 800) asm volatile("cp.async.wait_group %0;" ::"n"(Latest) : "memory");
}

}  // namespace millrace
