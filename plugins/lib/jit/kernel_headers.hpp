// The text of the headers that NVRTC may include. cmake/embed_kernels.cmake writes the definition.
#pragma once

#include <span>

namespace millrace {

struct KernelHeader {
  const char* name;
  const char* text;
};

std::span<const KernelHeader> kernel_headers();

}  // namespace millrace
