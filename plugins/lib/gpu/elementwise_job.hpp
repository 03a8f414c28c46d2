// The arguments of the Elementwise kernel.
#pragma once

#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

struct ElementwiseJob {
  static constexpr int threads = 256;
  static constexpr int max_inputs = 4;

  const void* in;
  void* out;
  std::int64_t count;  ///< Of elements.
  FragmentArguments load;
  FragmentArguments own;
  FragmentArguments store;
};

}  // namespace millrace
