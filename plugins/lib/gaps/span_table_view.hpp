// Looks up the values of a SpanTable, for CPU and CUDA code alike.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// Frames up to `end`, counted from the block's first. Their values start at `offset`, and are laid out as Shares.
struct FrameSpan {
  std::int64_t end;
  std::int64_t offset;
  std::uint32_t axes;
};

template <class T>
struct SpanTableView {
  static constexpr int max_rank = 8;

  const FrameSpan* spans;
  std::int64_t count;
  const T* values;
  int rank;
  std::array<std::int64_t, max_rank> shape;

  MILLRACE_ANYWHERE T at(std::int64_t frame, std::int64_t element) const {
    std::int64_t low = 0;
    for (std::int64_t high = count - 1; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      frame < spans[middle].end ? high = middle : low = middle + 1;
    }
    const std::uint32_t axes = spans[low].axes;
    std::int64_t index = spans[low].offset;
    std::int64_t stride = 1;
    for (int axis = rank - 1; axes != 0 && axis >= 0; element /= shape[axis--]) {
      if ((axes >> axis & 1U) == 0) continue;
      index += element % shape[axis] * stride;
      stride *= shape[axis];
    }
    return values[index];
  }
};

}  // namespace millrace
