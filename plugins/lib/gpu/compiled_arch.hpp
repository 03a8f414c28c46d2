// The generation of cards that a kernel is being compiled for.
#pragma once

namespace millrace {

/// Such as 900, or 0 in host code.
#ifdef __CUDA_ARCH__
constexpr int compiled_arch = __CUDA_ARCH__;
#else
constexpr int compiled_arch = 0;
#endif

}  // namespace millrace
