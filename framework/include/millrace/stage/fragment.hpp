#pragma once

#include <cstdint>
#include <string>

namespace millrace {

/// An element-wise stage's work as CUDA C++, for a neighbour's kernel to run. See mr_fragment.
struct Fragment {
  std::string body;      ///< Such as "return x * gain;".
  std::string members{};  ///< Such as "float gain;". The stage's fragment_arguments(GpuBlock) returns their values.
  bool counts = false;
  std::int64_t argument_bytes = 0;
};

}  // namespace millrace
