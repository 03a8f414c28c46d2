#include "lib/dsp/copy/copy_tiling.hpp"

#include <algorithm>

#include "lib/dsp/rounding.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_tile_elements = 4096;
constexpr std::int64_t max_copy_tile_bytes = 16 << 10;
// Rows that are this long at both ends are copied as they are, with no turn.
constexpr std::int64_t long_row_bytes = 256;

}  // namespace

CopyTiling::CopyTiling(const StridedView& view, std::int64_t stored_bytes, std::int64_t value_bytes)
    : axes_(view.rank), offset_(view.offset), filled_(view.filled) {
  std::int64_t out_stride = 1;
  for (int axis = view.rank - 1; axis >= 0; out_stride *= view.lengths[axis--]) {
    axes_[axis] = {view.lengths[axis], 1, view.strides[axis], out_stride, 0};
    output_order_.push_back(axis);
  }
  input_order_ = output_order_;
  if (std::abs(view.row_stride()) != 1 || view.row_length() * stored_bytes < long_row_bytes)
    std::ranges::stable_sort(input_order_, {}, [&](int axis) { return std::abs(axes_[axis].in_stride); });

  const std::int64_t most = std::min(max_tile_elements, max_copy_tile_bytes / std::max(stored_bytes, value_bytes));
  for (bool has_grown = true; has_grown;) {
    const bool is_input_first = run_along(input_order_) < run_along(output_order_);
    has_grown = grow_along(is_input_first ? input_order_ : output_order_, most) ||
                grow_along(is_input_first ? output_order_ : input_order_, most);
  }
  even_out();
  if (input_order_ != output_order_) lay_out_shared(value_bytes);
}

std::int64_t CopyTiling::volume() const {
  std::int64_t elements = 1;
  for (const CopyAxis& axis : axes_) elements *= axis.extent;
  return elements;
}

/// How many of a tile's elements follow each other at one end.
std::int64_t CopyTiling::run_along(const std::vector<int>& order) const {
  std::int64_t run = 1;
  for (const int axis : order) {
    run *= axes_[axis].extent;
    if (axes_[axis].extent != axes_[axis].length) break;
  }
  return run;
}

/// Doubles that run, unless the tile would then have more than `most` elements.
bool CopyTiling::grow_along(const std::vector<int>& order, std::int64_t most) {
  CopyAxis& axis = axes_[*std::ranges::find_if(order, [&](int i) { return axes_[i].extent != axes_[i].length; })];
  const std::int64_t extent = std::min(std::int64_t{2} * axis.extent, axis.length > 0 ? axis.length : most + 1);
  if (volume() / axis.extent * extent > most) return false;
  axis.extent = static_cast<int>(extent);
  return true;
}

/// Powers of two keep rows aligned and make indexing cheap, but not at the price of tiles that are much empty.
void CopyTiling::even_out() {
  for (CopyAxis& axis : axes_) {
    const std::int64_t tiles = divide_up(axis.length, axis.extent);
    if (8 * tiles * axis.extent > 9 * axis.length) axis.extent = static_cast<int>(divide_up(axis.length, tiles));
  }
}

/// Strides are an odd number of words or elements, so that threads along any axis use different banks.
void CopyTiling::lay_out_shared(std::int64_t value_bytes) {
  const std::int64_t unit = std::max<std::int64_t>(4 / value_bytes, 1);
  std::int64_t stride = 1;
  for (const int index : output_order_) {
    CopyAxis& axis = axes_[index];
    if (axis.extent > 1 && stride > 2 * unit) stride = (divide_up(stride, unit) | 1) * unit;
    axis.shared_stride = static_cast<int>(stride);
    stride *= axis.extent;
  }
  shared_bytes_ = stride * value_bytes;
}

std::int64_t CopyTiling::tiles(std::int64_t frames) const {
  std::int64_t count = 1;
  for (const CopyAxis& axis : axes_) count *= divide_up(axis.length > 0 ? axis.length : frames, axis.extent);
  return count;
}

std::string CopyTiling::source(std::int64_t in_frame, bool pads) const {
  std::string axes;
  std::int64_t span = 1;  // More than any offset within a tile, at either end.
  for (const auto& [length, extent, in_stride, out_stride, shared_stride] : axes_) {
    axes += text("{", length, ", ", extent, ", ", in_stride, ", ", out_stride, ", ", shared_stride, "}, ");
    span += (extent - 1) * std::max(std::abs(in_stride), out_stride);
  }
  std::string order;
  for (const int axis : input_order_) order += text(axis, ", ");

  std::string members = text("using Offset = ", span > INT32_MAX ? "std::int64_t" : "int", ";\n");
  const auto define = [&](const char* declaration, const auto& value) {
    members += text("static constexpr ", declaration, "{", value, "};\n");
  };
  define("int rank", axes_.size());
  define("int volume", volume());
  define("bool turns", shared_bytes_ > 0);
  define("bool pads", pads);
  define("std::int64_t offset", offset_);
  define("std::int64_t filled", filled_);
  define("std::int64_t span", span);
  define("std::int64_t in_frame", in_frame);
  define("std::int64_t out_frame", axes_[0].out_stride);
  define("std::array<CopyAxis, rank> axes", "{" + axes + "}");
  define("std::array<int, rank> input_order", order);
  return "struct Layout {\n" + members + "};\n";
}

}  // namespace millrace
