// Whether a library's kernels can run on a GPU. It is read from the file, so it takes no context and no launch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/gpu_module.hpp"

namespace millrace {

/// Kernels, as compiled for one architecture.
struct GpuCode {
  /// As in sm_90, sm_100f and sm_90a.
  enum class Scope : std::uint8_t { general, family, exact };

  int architecture = 0;  ///< 87 for compute capability 8.7.
  bool is_ptx = false;   ///< The driver compiles it. Else it is machine code.
  Scope scope = Scope::general;
};

/// What nvcc has put into a library. None if it has no kernels, or they are in a form that is not known.
std::vector<GpuCode> read_gpu_code(const std::string& library);

bool runs_on(const GpuCode& code, int architecture);

/// Empty if one of `built` runs on the GPU, or there are none. Otherwise the rest of a sentence that begins "X has ",
/// which says what is missing and which option to build with.
std::string missing_code(const std::vector<GpuCode>& built, const GpuInfo& gpu);

}  // namespace millrace
