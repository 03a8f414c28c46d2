// The members of a formula's fragment.
#pragma once

#include "lib/gaps/span_table_view.hpp"
#include "lib/jit/frame_clock.hpp"

namespace millrace {

struct FormulaArguments {
  const SpanTableView<float>* shares;  ///< Null if the block has no gap.
  unsigned long long* clipped;
  const void* const* operands;  ///< For each Operand in turn, its `constant` and its `table`.
  FrameClock clock;
  const SpanTableView<FrameClock>* clocks;  ///< In place of `clock`, if a capture begins within the block. Else null.
};

}  // namespace millrace
