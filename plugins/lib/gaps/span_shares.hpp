// One span of a block's shares, in the form that marks take.
#pragma once

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// `span` must be one of the table's, and no copy.
inline Shares shares_in(const InputShares& table, const FrameSpan& span) {
  const float* const values = &table.values[span.offset];
  return {span.axes, {values, values + Shares::count(table.shape, span.axes)}, false, table.has_leaked(span)};
}

}  // namespace millrace
