// A CUDA back end that was built for sm_80, and finds the card that MOCK_GPU names. It can be described, and not used.
#include <cstdlib>
#include <millrace/stage/error.hpp>

#include "backend/gpu_module.hpp"
#include "fat_binary.hpp"

namespace {

MILLRACE_PRETEND_CODE_FOR(80);

millrace::GpuInfo describe(int /*device*/) {
  const char* architecture = std::getenv("MOCK_GPU");
  return {"Mock", std::int64_t{8} << 30, "", architecture != nullptr ? std::stoi(architecture) : 80};
}

std::unique_ptr<millrace::Backend> open_backend(int /*device*/) { millrace::fail("the mock GPU was opened"); }

}  // namespace

extern "C" __attribute__((visibility("default")))
const millrace::GpuModule millrace_gpu_module{describe, open_backend, [] { return 1; }};
