// A block's dynamic shared memory, whose size is given to RuntimeKernel.
#pragma once

namespace millrace {

#ifdef __CUDACC__
extern __shared__ __align__(128) unsigned char dynamic_shared[];  // NOLINT(modernize-avoid-c-arrays)
#endif

template <class T>
__device__ T* shared_memory(int byte = 0) {
  return reinterpret_cast<T*>(dynamic_shared + byte);
}

}  // namespace millrace
