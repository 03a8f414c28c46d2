// The members of a formula's fragment.
#pragma once

#include "lib/gaps/span_table_view.hpp"

namespace millrace {

struct FormulaArguments {
  const SpanTableView<float>* shares;  ///< Null if the block has no gap.
  unsigned long long* clipped;
  std::array<const void*, 2> inputs;
  const void* const* operands;  ///< For each Operand in turn, its `constant` and its `table`.
};

}  // namespace millrace
