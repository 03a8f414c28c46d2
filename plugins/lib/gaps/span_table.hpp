// A compact table with a value for each element of each frame of a block. Consecutive frames with the same values form
// one span, which stores them only along the axes where they differ.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <millrace/stage/shares.hpp>
#include <vector>

#include "lib/dsp/element.hpp"
#include "lib/gaps/span_table_view.hpp"

namespace millrace {

static_assert(SpanTableView<float>::max_rank == MR_MAX_RANK);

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
