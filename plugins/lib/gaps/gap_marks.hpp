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

/// The usable shares of all of an input's frames.
inline SpanTable<float> shares_of(const mr_port& port, const Shape& shape) {
  SpanTable<float> table{shape};
  for (const mr_mark* mark : marks_of(port)) {
    if (!is_filled_gap(mark)) continue;
    const Shares shares = Shares::of(*mark, shape).usable();
    table.append(mark->position - port.position, 0, {1});
    table.append(mark->position + mark->frames - port.position, shares.axes, shares.values);
  }
  table.append(std::max<std::int64_t>(port.frames, 1), 0, {1});
  return table;
}

}  // namespace millrace
