#pragma once

#include <millrace/plugin.h>

#include <cstdint>
#include <string>

namespace millrace {

/// An element-wise stage's work as CUDA C++, for a neighbour's kernel to run. See mr_fragment.
struct Fragment {
  /// Such as "return x * gain;".
  std::string body;
  /// Such as "float gain;". The stage's fragment_arguments(GpuBlock) returns their values.
  std::string members{};
  bool counts = false;
  bool remembers = false;
  std::int64_t argument_bytes = 0;
};

namespace detail {

/// The result points into `fragment`.
inline mr_fragment to_abi(const Fragment& fragment) {
  const auto flag = [](bool is_set, std::uint32_t bit) { return is_set ? bit : 0; };
  return {MR_FRAGMENT_SIZE, flag(fragment.counts, MR_FRAGMENT_COUNTS) | flag(fragment.remembers, MR_FRAGMENT_REMEMBERS),
          fragment.body.c_str(), fragment.members.c_str(), fragment.argument_bytes};
}

inline Fragment from_abi(const mr_fragment& abi) {
  return {abi.body != nullptr ? abi.body : "", abi.members != nullptr ? abi.members : "",
          (abi.flags & MR_FRAGMENT_COUNTS) != 0, (abi.flags & MR_FRAGMENT_REMEMBERS) != 0, abi.argument_bytes};
}

}  // namespace detail
}  // namespace millrace
