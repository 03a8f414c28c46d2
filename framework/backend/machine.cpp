#include "backend/machine.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <millrace/stage/error.hpp>

namespace millrace {

const GpuModule& load_cuda(const std::string& folder) {
  const std::string library = folder + "/cuda_backend.so";
  if (access(library.c_str(), F_OK) != 0) fail("this Millrace was built without CUDA");
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) fail("there is no NVIDIA driver (libcuda.so.1)");
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* module = handle != nullptr ? dlsym(handle, "millrace_gpu_module") : nullptr;
  if (module == nullptr) fail("the CUDA back end does not load: ", dlerror());
  return *static_cast<const GpuModule*>(module);
}

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::int64_t host_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * getpagesize(); }

}  // namespace millrace
