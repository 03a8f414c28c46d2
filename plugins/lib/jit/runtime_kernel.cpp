#include "lib/jit/runtime_kernel.hpp"

#include <cuda_runtime_api.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

namespace millrace {
namespace {

namespace fs = std::filesystem;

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

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) fail("NVRTC: ", nvrtcGetErrorString(status));
}

/// For a GPU that NVRTC does not know, the nearest virtual one below, whose PTX the driver compiles.
std::string architecture_option() {
  int device = 0;
  int major = 0;
  int minor = 0;
  if (cudaGetDevice(&device) != cudaSuccess ||
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) != cudaSuccess ||
      cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device) != cudaSuccess) {
    fail(cudaGetErrorString(cudaGetLastError()));
  }
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  const int own = 10 * major + minor;
  const auto above = std::ranges::upper_bound(known, own);
  if (above == known.begin() || above[-1] == own) return text("--gpu-architecture=sm_", own);
  return text("--gpu-architecture=compute_", above[-1]);
}

std::string compile(const std::string& source, const std::string& option) {
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(&program, nvrtcDestroyProgram);
  // Unfused, as on the CPU: otherwise x*x - y*y is not 0 where x equals y.
  const std::array options{option.c_str(), "--fmad=false"};
  std::size_t size = 0;
  if (nvrtcCompileProgram(program, options.size(), options.data()) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    fail("NVRTC cannot compile for this GPU: ", log.substr(0, 1000));
  }
  check(nvrtcGetCUBINSize(program, &size));
  const bool is_virtual = size == 0;
  if (is_virtual) check(nvrtcGetPTXSize(program, &size));
  std::string binary(size, '\0');
  check(is_virtual ? nvrtcGetPTX(program, binary.data()) : nvrtcGetCUBIN(program, binary.data()));
  return binary;
}

/// Empty if there is nowhere to keep it.
fs::path cache_file(const std::string& key) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const bool named = cache != nullptr && *cache == '/';
  if (!named && home == nullptr) return {};
  return (named ? fs::path(cache) : fs::path(home) / ".cache") / "millrace" /
         text(std::hex, std::hash<std::string>()(key), ".kernel");
}

/// An entry holds its whole key and a hash of its binary, so a collision or a damaged file is only a miss.
std::string entry_head(const std::string& key, const std::string& binary) {
  return text(key, std::hash<std::string>()(binary), '\n');
}

std::string read_cached(const fs::path& path, const std::string& key) {
  const std::string entry = text(std::ifstream(path, std::ios::binary).rdbuf());
  const std::string binary = entry.substr(entry.find('\n', key.size()) + 1);
  return entry.starts_with(entry_head(key, binary)) ? binary : "";
}

void write_cached(const fs::path& path, const std::string& key, const std::string& binary) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = text(path.string(), ".", gettid());
  if ((std::ofstream(draft, std::ios::binary) << entry_head(key, binary) << binary).flush())
    fs::rename(draft, path, ignored);
  fs::remove(draft, ignored);
}

}  // namespace

RuntimeKernel::RuntimeKernel(const std::string& source, const char* name, const Host& host)
    : module_(nullptr, MILLRACE_DRIVER(cuModuleUnload)), launch_(MILLRACE_DRIVER(cuLaunchKernel)) {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  const std::string option = architecture_option();
  const std::string key = text("NVRTC ", major, ".", minor, " ", option, "\n", source);
  const fs::path path = cache_file(key);
  std::string binary = read_cached(path, key);
  host.debug(binary.empty() ? "compiling its kernel" : "its kernel comes from " + path.string());
  if (binary.empty()) {
    binary = compile(source, option);
    if (!path.empty()) write_cached(path, key, binary);
  }
  CUmodule module = nullptr;
  check(MILLRACE_DRIVER(cuModuleLoadData)(&module, binary.data()));
  module_.reset(module);
  check(MILLRACE_DRIVER(cuModuleGetFunction)(&function_, module, name));
}

void RuntimeKernel::launch(std::int64_t count, void** arguments, CUstream stream) const {
  constexpr unsigned threads = 256;
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>((count + threads - 1) / threads, 2048));
  check(launch_(function_, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr));
}

}  // namespace millrace
