// How the tensor cores, whose factors have 16 bits, reach single precision: each weight and each sample is split into a
// sum of terms, and the products of terms that matter are added up.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// This heads the weights on the GPU, since it depends on their values, which may change while graphs are replayed.
/// After it come a float for each padded beam of each bin, which scales its results, and then the weights' terms.
struct alignas(16) SplitProducts {
  std::uint32_t is_bfloat;  ///< Terms are bfloat16, and not IEEE halves.
  std::uint32_t weight_terms;
  std::uint32_t count;
  /// Four bits for each product: two say which term of the weights it takes, and two which of the samples. The smallest
  /// come first, since the tensor cores round towards zero at every addition.
  std::uint32_t order;

  MILLRACE_ANYWHERE std::uint32_t weight_term(std::uint32_t product) const { return order >> 4 * product & 3; }
  MILLRACE_ANYWHERE std::uint32_t sample_term(std::uint32_t product) const { return order >> 4 * product >> 2 & 3; }
};

/// Four warps multiply this many beams by this many inputs at once, for this many frames.
constexpr int mma_beams = 64, mma_inputs = 16, mma_frames = 64;
constexpr int mma_threads = 128;

}  // namespace millrace
