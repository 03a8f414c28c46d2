// Calls the CUDA driver's functions without linking libcuda.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace millrace {

/// Finds a driver function by way of the runtime, so that nothing links libcuda. Null if there is none.
template <class Function>
Function* find_in_driver(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status = cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  if (status != cudaSuccess) cudaGetLastError();
  return reinterpret_cast<Function*>(function);
}

template <class Function, class... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  auto* const function = find_in_driver<Function>(name);
  return function != nullptr && function(arguments...) == CUDA_SUCCESS;
}
#define MILLRACE_DRIVER(function, ...) call_driver<decltype(function)>(#function, __VA_ARGS__)

}  // namespace millrace
