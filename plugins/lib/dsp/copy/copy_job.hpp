// What the host and the GPU's strided copy share.
#pragma once

#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

constexpr int copy_threads = 256;

/// One axis of the output, and of the tile that a block of threads copies. Strides are in elements.
struct CopyAxis {
  std::int64_t length;  ///< 0 for time, which is the first axis.
  int extent;           ///< In a tile.
  std::int64_t in_stride;
  std::int64_t out_stride;
  int shared_stride;
};

/// The bytes of one element.
using Padding = std::array<std::uint8_t, 16>;

struct CopyJob {
  const void* in;
  void* out;
  std::int64_t frames;       ///< Of the output.
  std::int64_t in_elements;  ///< Any beyond these are `padding`.
  alignas(16) Padding padding;
  FragmentArguments load;
  FragmentArguments store;
};

}  // namespace millrace
