#include "lib/jit/kernel_compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <millrace/stage/error.hpp>
#include <vector>

#include "lib/jit/kernel_headers.hpp"

namespace millrace {
namespace {

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) fail("NVRTC: ", nvrtcGetErrorString(status));
}

/// For a card that NVRTC does not know, the nearest virtual one below.
std::string architecture_option(int arch, bool as_ptx) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  const auto above = std::ranges::upper_bound(known, arch);
  if (above != known.begin() && (as_ptx || above[-1] != arch)) return text("--gpu-architecture=compute_", above[-1]);
  // Hopper's own instructions need the suffix.
  return text("--gpu-architecture=sm_", arch, arch == 90 ? "a" : "");
}

}  // namespace

std::string KernelSource::text() const {
  // The pragma makes errors of the two warnings about a function that returns no value.
  return millrace::text("#include \"lib/jit/fragment_support.rtc.cuh\"\n#include \"", header,
                        "\"\n#pragma nv_diag_error 117, 940\nnamespace millrace {\n", definitions,
                        "\nusing Kernel = ", type,
                        ";\nextern \"C\" __global__ void __launch_bounds__(Kernel::threads, Kernel::min_blocks)\n"
                        "run(const __grid_constant__ Kernel::Job job) { Kernel::run(job); }\n}\n");
}

std::string compiler_input(const KernelSource& source, int arch, bool as_ptx) {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  static const std::size_t headers_hash = [] {
    std::string all;
    for (const KernelHeader& header : kernel_headers()) all += header.text;
    return std::hash<std::string>()(all);
  }();
  return text("NVRTC ", major, ".", minor, " ", architecture_option(arch, as_ptx), ", headers ", headers_hash, "\n",
              source.text());
}

std::string compile_kernel(const KernelSource& source, int arch, bool as_ptx) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelHeader& header : kernel_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.text().c_str(), "kernel.cu", static_cast<int>(names.size()), texts.data(),
                           names.data()));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(&program, nvrtcDestroyProgram);
  const std::string target = architecture_option(arch, as_ptx);
  const std::vector options{target.c_str(), "--std=c++20", "--device-as-default-execution-space", "--device-int128"};
  std::size_t size = 0;
  if (nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()));
    // What follows the first error lists the templates that led to it.
    log.resize(std::min({size - 1, log.find("detected during"), std::size_t{2000}}));
    fail("NVRTC cannot compile its kernel: ", log);
  }
  check(nvrtcGetCUBINSize(program, &size));
  const bool is_virtual = size == 0;
  if (is_virtual) check(nvrtcGetPTXSize(program, &size));
  std::string binary(size, '\0');
  check(is_virtual ? nvrtcGetPTX(program, binary.data()) : nvrtcGetCUBIN(program, binary.data()));
  return binary;
}

}  // namespace millrace
