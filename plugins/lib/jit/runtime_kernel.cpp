#include "lib/jit/runtime_kernel.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>

#include "lib/jit/kernel_cache.hpp"

namespace millrace {
namespace {

/// Nothing links libcuda, so its functions come by way of the runtime.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr);
#else
  cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  if (function == nullptr) fail("the NVIDIA driver lacks ", name);
  return reinterpret_cast<Function*>(function);
}
#define MILLRACE_DRIVER(function) driver_function<decltype(function)>(#function)

void check(CUresult status) {
  const char* reason = "unknown error";
  if (status == CUDA_SUCCESS) return;
  MILLRACE_DRIVER(cuGetErrorString)(status, &reason);
  fail("CUDA: ", reason);
}

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  if (cudaGetDevice(&device) != cudaSuccess || cudaDeviceGetAttribute(&value, attribute, device) != cudaSuccess)
    fail(cudaGetErrorString(cudaGetLastError()));
  return value;
}

std::string binary_of(const KernelSource& source, const GpuCard& card, const Host& host) {
  const CachedKernel cached(compiler_input(source, card.arch, card.is_forced));
  std::string binary = cached.read();
  host.debug(binary.empty() ? "compiling its kernel" : "its kernel comes from " + cached.path().string());
  if (binary.empty()) cached.write(binary = compile_kernel(source, card.arch, card.is_forced));
  return binary;
}

}  // namespace

GpuCard current_card() {
  GpuCard card{
      10 * device_attribute(cudaDevAttrComputeCapabilityMajor) + device_attribute(cudaDevAttrComputeCapabilityMinor),
      device_attribute(cudaDevAttrMultiProcessorCount), device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
      false};
  const char* given = std::getenv("MILLRACE_GPU_ARCH");
  if (given == nullptr || *given == 0) return card;
  const auto forced = static_cast<int>(std::strtol(given, nullptr, 10));
  if (forced < 75 || forced > card.arch)
    fail("MILLRACE_GPU_ARCH is '", given, "', and must be from 75 to this card's own ", card.arch);
  if (forced == card.arch) return card;
  // As much as any card of that generation has.
  return {forced, card.multiprocessors, std::min(card.shared_bytes, (forced < 80 ? 64 : 99) << 10), true};
}

RuntimeKernel::RuntimeKernel(const KernelSource& source, const Host& host, std::int64_t shared_bytes)
    : launch_(MILLRACE_DRIVER(cuLaunchKernel)), shared_bytes_(static_cast<int>(shared_bytes)) {
  const GpuCard card = current_card();
  CUmodule module = nullptr;
  check(MILLRACE_DRIVER(cuModuleLoadData)(&module, binary_of(source, card, host).data()));
  module_.reset(module, MILLRACE_DRIVER(cuModuleUnload));
  check(MILLRACE_DRIVER(cuModuleGetFunction)(&function_, module, "run"));

  const auto get_attribute = MILLRACE_DRIVER(cuFuncGetAttribute);
  int static_bytes = 0;
  check(get_attribute(&threads_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function_));
  check(get_attribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function_));
  if (static_bytes + shared_bytes > card.shared_bytes)
    fail("its kernel needs ", static_bytes + shared_bytes, " bytes of shared memory, and the card has ",
         card.shared_bytes);
  check(MILLRACE_DRIVER(cuFuncSetAttribute)(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes_));
  check(MILLRACE_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&resident_blocks_, function_, threads_,
                                                                     shared_bytes_));
  resident_blocks_ *= card.multiprocessors;
}

void RuntimeKernel::launch_with(dim3 blocks, const void* job, CUstream stream) const {
  if (blocks.x == 0 || blocks.y == 0 || blocks.z == 0) return;
  void* argument = const_cast<void*>(job);
  check(launch_(function_, blocks.x, blocks.y, blocks.z, threads_, 1, 1, shared_bytes_, stream, &argument, nullptr));
}

}  // namespace millrace
