// Loads and launches a kernel that is compiled at run time.
#pragma once

#include <cuda.h>
#include <vector_types.h>

#include <cstdint>
#include <memory>
#include <millrace/stage/setup.hpp>

#include "lib/jit/kernel_compiler.hpp"

namespace millrace {

struct GpuCard {
  int arch;  ///< Its generation, such as 90.
  int multiprocessors;
  int shared_bytes;  ///< The most that a block may have.
  bool is_forced;    ///< MILLRACE_GPU_ARCH has it stand in for an older card.
};

/// Not for configure, which must not use a GPU.
GpuCard current_card();

/// A kernel for the current card, from the cache if it is there. Copies share it, and any thread may launch it.
class RuntimeKernel {
 public:
  RuntimeKernel() = default;
  /// `shared_bytes` is the size of each block's `extern __shared__` memory.
  RuntimeKernel(const KernelSource& source, const Host& host, std::int64_t shared_bytes = 0);

  explicit operator bool() const { return function_ != nullptr; }
  int threads() const { return threads_; }
  /// How many of its blocks the card runs at once.
  int resident_blocks() const { return resident_blocks_; }

  /// `job` must be of the kernel's type Job. With no blocks, it does nothing.
  template <class Job>
  void launch(dim3 blocks, const Job& job, CUstream stream) const {
    launch_with(blocks, &job, stream);
  }
  template <class Job>
  void launch(std::int64_t blocks, const Job& job, CUstream stream) const {
    if (blocks > INT32_MAX) fail("a block is too large for its kernel; lower engine.block");
    launch_with(dim3(static_cast<unsigned>(blocks)), &job, stream);
  }

 private:
  void load(const std::string& binary, const GpuCard& card, std::int64_t shared_bytes);
  void launch_with(dim3 blocks, const void* job, CUstream stream) const;

  std::shared_ptr<CUmod_st> module_;
  CUfunction function_ = nullptr;
  int threads_ = 0;
  int shared_bytes_ = 0;
  int resident_blocks_ = 0;
};

}  // namespace millrace
