#include "backend/gpu_module.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <millrace/stage/error.hpp>

namespace millrace {

const GpuModule& load_cuda(const std::string& folder) {
  const std::string library = cuda_library(folder);
  if (access(library.c_str(), F_OK) != 0) fail("this Millrace was built without CUDA");
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) fail("there is no NVIDIA driver (libcuda.so.1)");
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* module = handle != nullptr ? dlsym(handle, "millrace_gpu_module") : nullptr;
  if (module == nullptr) fail("the CUDA back end does not load: ", dlerror());
  return *static_cast<const GpuModule*>(module);
}

}  // namespace millrace
