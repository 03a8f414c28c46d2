// Rows whose points are not next to each other in memory, and a copy that makes them so.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Rows that lie interleaved in memory, such as the time series of several channels. They come in
/// groups of `inner`, and a group starts every `advance` elements.
struct StridedRows {
  std::int64_t length = 1;
  std::int64_t inner = 1;
  std::int64_t advance = 1;

  /// The index of a row's first point. The others follow `inner` apart.
  MILLRACE_ANYWHERE std::int64_t start(std::int64_t row) const { return row / inner * advance + row % inner; }
  /// How many of a row's points lie among the first `valid` elements.
  std::int64_t present(std::int64_t row, std::int64_t valid) const {
    return std::clamp<std::int64_t>((valid - start(row) + inner - 1) / inner, 0, length);
  }
  bool contiguous() const { return inner == 1 && advance == length; }
};

/// Copies `count` rows so that each is contiguous. Points beyond the end of the input become `padding`.
template <class T>
void gather_padded_rows(StridedRows rows, std::int64_t count, std::span<const T> in, T padding, T* to) {
  for (std::int64_t row = 0; row < count; ++row, to += rows.length) {
    const T* from = in.data() + rows.start(row);
    const std::int64_t present = rows.present(row, std::ssize(in));
    if (rows.inner == 1) {
      std::copy_n(from, present, to);
    } else {
      for (std::int64_t i = 0; i < present; ++i) to[i] = from[i * rows.inner];
    }
    std::fill(to + present, to + rows.length, padding);
  }
}

}  // namespace millrace
