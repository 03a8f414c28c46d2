// The shape of a correlator's input and output.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// A frame is [outer, inputs, inner], and its products are [outer, pairs, inner]. The pairs (i, j) are in C order: all
/// of them, or in a triangle, those with i <= j.
struct CorrelatorShape {
  std::int64_t outer = 1;
  std::int64_t inputs = 1;
  std::int64_t inner = 1;
  bool is_triangle = false;

  constexpr std::int64_t elements() const { return outer * inputs * inner; }
  constexpr std::int64_t pairs() const { return is_triangle ? inputs * (inputs + 1) / 2 : inputs * inputs; }
  constexpr std::int64_t products() const { return outer * pairs() * inner; }
  /// The first j that is paired with i.
  constexpr std::int64_t first_partner(std::int64_t i) const { return is_triangle ? i : 0; }
  /// The place of one of those pairs among them all.
  constexpr std::int64_t pair(std::int64_t i, std::int64_t j) const {
    return i * inputs + j - (is_triangle ? i * (i + 1) / 2 : 0);
  }
};

/// Whether runs of `count` frames are better done as a matrix product for each channel than frame by frame.
inline bool is_matrix_product(const CorrelatorShape& shape, std::int64_t count) {
  return shape.inputs >= 8 && count >= 16;
}

}  // namespace millrace
