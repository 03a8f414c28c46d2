// A compact table with a value for each element of each frame of a block. Consecutive frames with the same values form
// one span, which stores them only along the axes where they differ.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <millrace/stage/shares.hpp>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Frames up to `end`, counted from the block's first. Their values start at `offset`, and are laid out as Shares.
struct FrameSpan {
  std::int64_t end;
  std::int64_t offset;
  std::uint32_t axes;
};

/// A view of a SpanTable that looks values up, on the CPU or in a kernel.
template <class T>
struct SpanTableView {
  const FrameSpan* spans;
  std::int64_t count;
  const T* values;
  int rank;
  std::array<std::int64_t, MR_MAX_RANK> shape;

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

template <class T>
struct SpanTable {
  Shape shape;
  std::vector<FrameSpan> spans{};
  std::vector<T> values{};

  std::int64_t end() const { return spans.empty() ? 0 : spans.back().end; }

  void append(std::int64_t until, std::uint32_t axes, const std::vector<T>& more) {
    if (until <= end()) return;
    spans.push_back({until, std::ssize(values), axes});
    values.insert(values.end(), more.begin(), more.end());
  }

  const FrameSpan* span_at(std::int64_t frame) const {
    return std::to_address(std::ranges::upper_bound(spans, frame, {}, &FrameSpan::end));
  }

  SpanTableView<T> lookup() const {
    SpanTableView<T> made{spans.data(), std::ssize(spans), values.data(), static_cast<int>(shape.size()), {}};
    std::ranges::copy(shape, made.shape.begin());
    return made;
  }
};

/// Calls `body(first, end, value)` for each range of a frame's elements that share one value. `values` is laid out as
/// in Shares.
template <class T, class Body>
void for_each_equal_range(const Shape& shape, std::uint32_t axes, const T* values, Body body) {
  const std::uint32_t leading = (1U << std::bit_width(axes)) - 1;
  const std::int64_t length = Shares::count(shape, ~leading);
  for (std::int64_t run = 0, runs = Shares::count(shape, leading); run < runs; ++run)
    body(run * length, (run + 1) * length, values[Shares::narrowed(shape, leading, run, axes)]);
}

}  // namespace millrace
