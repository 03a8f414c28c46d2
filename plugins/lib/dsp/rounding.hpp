// Division of sizes, rounded up.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// How many pieces of `size` it takes to hold `count`.
template <class Count, class Size>
MILLRACE_ANYWHERE constexpr auto divide_up(Count count, Size size) {
  return (count + size - 1) / size;
}

/// The least multiple of `size` that is at least `count`.
template <class Count, class Size>
MILLRACE_ANYWHERE constexpr auto pad_to(Count count, Size size) {
  return divide_up(count, size) * size;
}

}  // namespace millrace
