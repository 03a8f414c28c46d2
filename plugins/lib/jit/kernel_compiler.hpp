// Compiles a kernel with NVRTC, which needs no GPU.
#pragma once

#include <string>

namespace millrace {

/// A kernel is a struct with a type `Job`, the constants `threads` and `min_blocks` (its launch bounds), and
/// `static __device__ void run(const Job&)`.
struct KernelSource {
  std::string header;       ///< Its template: a file under plugins/ whose name ends in .rtc.cuh.
  std::string definitions;  ///< Code to go before `type`, in namespace millrace.
  std::string type;         ///< Such as "Transpose<Load, Store, 32>".

  /// The translation unit. Its one kernel is named `run`.
  std::string text() const;
};

/// All that the binary depends on: the compiler's version, its options, the headers and the source.
std::string compiler_input(const KernelSource& source, int arch, bool as_ptx = false);

/// Returns machine code for a generation of cards, such as 90. If NVRTC does not know that one, or with `as_ptx`,
/// returns PTX, which the driver compiles.
std::string compile_kernel(const KernelSource& source, int arch, bool as_ptx = false);

}  // namespace millrace
