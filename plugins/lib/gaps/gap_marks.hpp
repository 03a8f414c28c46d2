// Reads the gap marks on a block's input or output.
#pragma once

#include <span>

#include "lib/gaps/span_table.hpp"

namespace millrace {

/// Whether a mark covers frames that stand in for lost ones. A gap of no frames is only a jump in time.
inline bool is_filled_gap(const mr_mark* mark) { return mark->kind == MR_MARK_GAP && mark->frames > 0; }

inline std::span<const mr_mark* const> marks_of(const mr_port& port) {
  return {port.marks, static_cast<std::size_t>(port.mark_count)};
}

inline bool has_gaps(const mr_port& port) { return std::ranges::any_of(marks_of(port), is_filled_gap); }

/// The new mask of a gap's axes when `axis` is taken out.
inline std::uint32_t without_axis(std::uint32_t axes, int axis) {
  return (axes & ((1U << axis) - 1)) | axes >> (axis + 1) << axis;
}

/// The usable shares of all of an input's frames.
struct InputShares : SpanTable<float> {
  std::vector<bool> leaked{};  ///< By span.

  /// See mr_mark.has_leaked. `span` must be one of `spans`, and no copy.
  bool has_leaked(const FrameSpan& span) const { return leaked[&span - spans.data()]; }

  void add(std::int64_t until, const Shares& shares) {
    append(until, shares.axes, shares.values);
    leaked.resize(spans.size(), shares.has_leaked);
  }
};

inline InputShares shares_of(const mr_port& port, const Shape& shape) {
  const Shares whole{0, {1}};
  InputShares table{{shape}};
  for (const mr_mark* mark : marks_of(port)) {
    if (!is_filled_gap(mark)) continue;
    table.add(mark->position - port.position, whole);
    table.add(mark->position + mark->frames - port.position, Shares::of(*mark, shape).usable());
  }
  table.add(std::max<std::int64_t>(port.frames, 1), whole);
  return table;
}

}  // namespace millrace
