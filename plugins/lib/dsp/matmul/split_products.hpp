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

  /// Whether the terms hold every weight exactly, and results that are out of range go to BeamInDouble.
  MILLRACE_ANYWHERE bool has_any_range() const { return weight_terms == 3; }
  MILLRACE_ANYWHERE std::uint32_t weight_term(std::uint32_t product) const { return order >> 4 * product & 3; }
  MILLRACE_ANYWHERE std::uint32_t sample_term(std::uint32_t product) const { return order >> 4 * product >> 2 & 3; }
};

/// Four warps multiply this many beams by this many inputs at once, for this many frames.
constexpr int mma_beams = 64, mma_inputs = 16, mma_frames = 64;
constexpr int mma_threads = 128;
/// The real or the imaginary parts of one term of those weights.
constexpr int plane_length = mma_beams * mma_inputs;

/// Where a weight's real part is in a term of its 64 beams.
MILLRACE_ANYWHERE constexpr std::int64_t index_in_term(std::int64_t beam, std::int64_t input, int planes) {
  const std::int64_t thread = beam % mma_beams / 16 * 32 + beam % 8 * 4 + input % 8 / 2;
  const std::int64_t word = input % mma_inputs / 8 * 2 + beam % 16 / 8;
  return input / mma_inputs * planes * plane_length + thread * 8 + word * 2 + input % 2;
}

/// Below this, the last of a float's 24 bits is no normal number, and a term or a sum may lose it.
constexpr float least_split = 0x1p-103F;

/// A weight that its row's scale takes beyond the range of floats has this NaN for its first term. The other two are
/// then the bits of a float, in this unit.
constexpr std::uint16_t huge_weight_mark = 0x7fff;
constexpr double huge_weight_unit = 0x1p64;

}  // namespace millrace
