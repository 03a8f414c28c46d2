// A strided view of frames, as NumPy has of arrays, and a copy through it.
#pragma once

#include <array>
#include <millrace/stage/stream.hpp>
#include <span>

#include "lib/dsp/element.hpp"
#include "lib/dsp/transpose.hpp"

namespace millrace {

/// Output index (i0, i1, ...) is input element offset + i0 * strides[0] + ... Axis 0 is time.
struct StridedView {
  int rank = 0;
  std::array<std::int64_t, MR_MAX_RANK + 1> lengths{};
  std::array<std::int64_t, MR_MAX_RANK + 1> strides{};
  std::int64_t offset = 0;
  std::int64_t filled = 0;  ///< For the GPU's copy. Unless it is 0, the rest of each row after this many is padding.

  /// For input frames of `frame_elements`. `strides` has one entry for each axis of `shape`, which is the output's.
  static StridedView of(std::int64_t frame_elements, const Shape& shape, const Shape& strides, std::int64_t offset) {
    // It starts with a row of one element, so that there is always an axis besides time.
    StridedView view{2, {0, 1}, {frame_elements, 1}, offset};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const std::int64_t length = shape[axis];
      if (length == 1) continue;
      // Axes that follow on in memory become one, which makes rows longer and indexing cheaper.
      if (view.row_length() != 1 && view.row_stride() != length * strides[axis]) view.lengths[view.rank++] = 1;
      view.lengths[view.rank - 1] *= length;
      view.strides[view.rank - 1] = strides[axis];
    }
    return view;
  }

  /// Where the row with this number starts, a row being the last axis.
  MILLRACE_ANYWHERE std::int64_t row_start(std::int64_t row) const {
    std::int64_t start = offset;
    for (int axis = rank - 2; axis > 0; --axis) {
      start += row % lengths[axis] * strides[axis];
      row /= lengths[axis];
    }
    return start + row * strides[0];
  }
  MILLRACE_ANYWHERE std::int64_t row_length() const { return lengths[rank - 1]; }
  MILLRACE_ANYWHERE std::int64_t row_stride() const { return strides[rank - 1]; }
};

template <class T>
void copy_view(const StridedView& view, const T* in, std::span<T> out) {
  const std::int64_t length = view.row_length();
  const std::int64_t stride = view.row_stride();
  // Where the last two axes are a transposed matrix, rows that are copied together share their cache lines.
  if (const std::int64_t rows = view.lengths[view.rank - 2]; view.strides[view.rank - 2] == 1 && rows >= 8) {
    for (std::int64_t row = 0; row * length < std::ssize(out); row += rows)
      transpose_matrix(sizeof(T), length, rows, in + view.row_start(row), stride, out.data() + row * length, length);
    return;
  }
  for (std::int64_t row = 0; row * length < std::ssize(out); ++row) {
    const T* from = in + view.row_start(row);
    T* to = out.data() + row * length;
    for (std::int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
  }
}

}  // namespace millrace
