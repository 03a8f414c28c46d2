// Stages whose output is a strided view of each input frame.
#pragma once

#include <array>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Output index (i0, i1, ...) is input element offset + i0 * strides[0] + ... Axis 0 is time.
struct Strides {
  int rank = 0;
  std::array<std::int64_t, MR_MAX_RANK + 1> lengths{};
  std::array<std::int64_t, MR_MAX_RANK + 1> strides{};
  std::int64_t offset = 0;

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

class View {
 protected:
  /// `strides` has one entry for each axis of `out`.
  void set_view(const Stream& in, const Stream& out, const Shape& strides, std::int64_t offset);

  Dtype dtype_;
  Strides view_;
};

class Transpose : public View {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 private:
  std::optional<Shape> axes_;
};

class Slice : public View {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 private:
  std::int64_t axis_ = -1;
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> stop_;
  std::int64_t step_ = 1;
};

}  // namespace millrace
