// What a kernel passes to the fragments at its load or its store. It goes by value, among the kernel's arguments.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// The members of each fragment in turn, as in mr_port.fragment_arguments.
struct alignas(16) FragmentArguments {
  std::array<unsigned char, 256> bytes{};
};

}  // namespace millrace
