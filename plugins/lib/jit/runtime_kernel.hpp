// Compiles, caches and launches a kernel at run time.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <millrace/stage/setup.hpp>
#include <string>

namespace millrace {

/// A kernel compiled by NVRTC for the current GPU. The binary is kept in $XDG_CACHE_HOME/millrace, or
/// else ~/.cache/millrace, if that can be written.
class RuntimeKernel {
 public:
  RuntimeKernel(const std::string& source, const char* name, const Host& host);

  /// With enough threads for a grid-stride loop over `count`.
  void launch(std::int64_t count, void** arguments, CUstream stream) const;

 private:
  std::unique_ptr<CUmod_st, CUresult (*)(CUmodule)> module_;
  CUfunction function_ = nullptr;
  decltype(&cuLaunchKernel) launch_;
};

}  // namespace millrace
