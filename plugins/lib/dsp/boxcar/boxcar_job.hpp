// A block of boxcar's work, for CPU and CUDA code alike.
//
// Each width's sum goes on from that of the next narrower one. It adds single frames, and partial sums of `partial`
// frames that are worked out first. Nothing is subtracted, so a NaN or a huge value spoils only the sums that it is
// part of, and no result depends on where a block begins.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// From one width to the next wider.
struct alignas(16) BoxcarStep {
  int partials, singles;
  int index;  ///< Of the width, in the output.
};

/// A cell is one element of one frame, and they are numbered through the block.
struct BoxcarJob {
  static constexpr int threads = 256;

  const void* in;
  void* partials;
  void* out;
  const BoxcarStep* steps;
  const void* scales;  ///< For each step, in the type of the values.
  std::int64_t elements, partial, widths;
  std::int64_t partial_cells, cells;
};

}  // namespace millrace
