// The shape of a correlator's input and output.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// A frame is [outer, inputs, inner], and its products are [outer, inputs, inputs, inner].
struct CorrelatorShape {
  std::int64_t outer = 1;
  std::int64_t inputs = 1;
  std::int64_t inner = 1;

  constexpr std::int64_t elements() const { return outer * inputs * inner; }
  constexpr std::int64_t products() const { return elements() * inputs; }
};

/// Whether runs of `count` frames are better done as a matrix product for each channel than frame by frame.
inline bool is_matrix_product(const CorrelatorShape& shape, std::int64_t count) {
  return shape.inputs >= 8 && count >= 16;
}

}  // namespace millrace
