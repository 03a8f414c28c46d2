// Matrix products on the CPU with weights for each bin, in the frames' own order. A vector register holds a strip of
// neighbouring bins, so neither the samples nor the results need a corner turn.
#pragma once

#include "lib/dsp/matmul/per_bin.hpp"
#include "lib/dsp/sample_conversion.hpp"

namespace millrace {

/// Any number of threads may call multiply at once, each with its own scratch.
class PerBinSimd {
 public:
  /// Whether it is quicker than PerBinBlas, for floats of this dtype.
  static bool is_quicker(const MatmulLayout& layout, Dtype dtype);

  /// The samples are floats with no scale, or those of is_short_integer with no offset.
  PerBinSimd(const MatmulLayout& layout, const SampleConversion& samples) : layout_(layout), samples_(samples) {}

  /// The vectors of one bin that are multiplied for each reading of the weights.
  static std::int64_t batch();
  std::int64_t scratch_bytes() const;
  WeightOrder weight_order() const;

  void multiply(const void* weights, std::int64_t frames, const void* input, void* output, void* scratch) const;

 private:
  MatmulLayout layout_;
  SampleConversion samples_;
};

}  // namespace millrace
