// Turns the CUDA runtime's errors into exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <millrace/stage/error.hpp>

namespace millrace {

/// Throws "`doing`: CUDA's reason" on an error.
template <class... Parts>
void check(cudaError_t status, const Parts&... doing) {
  if (status == cudaSuccess) return;
  // Clears it, so that a plugin's launch check does not take it for its own.
  cudaGetLastError();
  fail(doing..., ": ", cudaGetErrorString(status));
}

}  // namespace millrace
