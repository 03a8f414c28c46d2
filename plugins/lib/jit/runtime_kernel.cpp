#include "lib/jit/runtime_kernel.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <list>
#include <mutex>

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
#define MILLRACE_DRIVER(function)                                              \
  [] {                                                                         \
    static auto* const found = driver_function<decltype(function)>(#function); \
    return found;                                                              \
  }()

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

/// Unique in the process, even after a context has been reset. 0 if this thread has none.
unsigned long long current_context() {
  unsigned long long id = 0;
  return MILLRACE_DRIVER(cuCtxGetId)(nullptr, &id) == CUDA_SUCCESS ? id : 0;
}

/// The kernels that were loaded last. The driver never frees a few hundred bytes for each run that loads one, so a
/// program that starts the same pipeline again and again must not load it again. Any thread may call.
class RecentKernels {
 public:
  /// It is never destroyed, since CUDA may have gone by then.
  static RecentKernels& instance() {
    static auto* const all = new RecentKernels;
    return *all;
  }

  RuntimeKernel find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  void add(const std::string& key, const RuntimeKernel& kernel) {
    const std::scoped_lock lock(mutex_);
    entries_.emplace_front(key, kernel);
    if (entries_.size() > capacity) entries_.pop_back();
  }

 private:
  using Entry = std::pair<std::string, RuntimeKernel>;
  static constexpr std::size_t capacity = 32;

  std::mutex mutex_;
  std::list<Entry> entries_;
};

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

RuntimeKernel::RuntimeKernel(const KernelSource& source, const Host& host, std::int64_t shared_bytes) {
  const GpuCard card = current_card();
  const std::string key = text(current_context(), " ", card.arch, " ", shared_bytes, " ", source.text());
  *this = RecentKernels::instance().find(key);
  if (function_ != nullptr) return;
  load(binary_of(source, card, host), card, shared_bytes);
  RecentKernels::instance().add(key, *this);
}

void RuntimeKernel::load(const std::string& binary, const GpuCard& card, std::int64_t shared_bytes) {
  shared_bytes_ = static_cast<int>(shared_bytes);
  CUmodule module = nullptr;
  check(MILLRACE_DRIVER(cuModuleLoadData)(&module, binary.data()));
  // Its context may have been reset by then, which has unloaded it.
  module_.reset(module, [context = current_context(), unload = MILLRACE_DRIVER(cuModuleUnload)](CUmodule loaded) {
    if (current_context() == context) unload(loaded);
  });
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
  check(MILLRACE_DRIVER(cuLaunchKernel)(function_, blocks.x, blocks.y, blocks.z, threads_, 1, 1, shared_bytes_, stream,
                                        &argument, nullptr));
}

}  // namespace millrace
