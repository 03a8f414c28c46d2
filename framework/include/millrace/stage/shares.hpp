#pragma once

#include <millrace/plugin.h>

#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <vector>

namespace millrace {

/// How much of each element of a frame was really there, as a small array that broadcasts to the frame. See mr_mark.
/// With a dead second sender of four, `axes` is 1 and `values` is {1, 0, 1, 1}, whatever other axes there are.
struct Shares {
  std::uint32_t axes = 0;
  std::vector<float> values{0};
  bool is_restored = false;
  bool has_leaked = false;

  /// Of a gap on frames of this shape.
  static Shares of(const mr_mark& gap, const Shape& shape) {
    if (gap.shares == nullptr) return {};
    const bool has_leaked = gap.size >= MR_SIZE_THROUGH(mr_mark, has_leaked) && gap.has_leaked != 0;
    return {gap.axes, {gap.shares, gap.shares + count(shape, gap.axes)}, gap.is_restored != 0, has_leaked};
  }

  /// Neither whole nor lost. These are the values that `has_leaked` tells of.
  static bool is_incomplete(float share) { return share > 0 && share < 1; }

  static bool has(std::uint32_t axes, std::size_t axis) { return (axes >> axis & 1U) != 0; }

  /// Of the values.
  static std::int64_t count(const Shape& shape, std::uint32_t axes) {
    std::int64_t cells = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) cells *= has(axes, axis) ? shape[axis] : 1;
    return cells;
  }

  /// Which value of an array over `narrow` holds for a cell of one over `wide`, which has all of its axes.
  static std::int64_t narrowed(const Shape& shape, std::uint32_t wide, std::int64_t cell, std::uint32_t narrow) {
    std::int64_t index = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (!has(wide, axis)) continue;
      if (has(narrow, axis)) {
        index += cell % shape[axis] * stride;
        stride *= shape[axis];
      }
      cell /= shape[axis];
    }
    return index;
  }

  /// Of an element, by its index in the frame.
  float at(const Shape& shape, std::int64_t element) const { return values[narrowed(shape, ~0U, element, axes)]; }

  /// The same, written out over more axes.
  Shares widened(const Shape& shape, std::uint32_t more) const {
    if ((axes | more) == axes) return *this;
    Shares wide{axes | more, std::vector<float>(count(shape, axes | more)), is_restored, has_leaked};
    for (std::int64_t cell = 0; cell < std::ssize(wide.values); ++cell)
      wide.values[cell] = values[narrowed(shape, wide.axes, cell, axes)];
    return wide;
  }

  /// As a stage that computes with the values should take them: a restored one is whole, unless it has nothing.
  /// If it has leaked, it is flawed.
  Shares usable() const {
    Shares plain{axes, values, false, has_leaked};
    for (float& share : plain.values) {
      if (is_restored && is_incomplete(share)) share = has_leaked ? MR_SHARE_FLAWED : 1;
    }
    return plain;
  }

  bool operator==(const Shares&) const = default;
};

}  // namespace millrace
