// Which values of a block with gaps a sum on the GPU takes.
#pragma once

#include "lib/gaps/span_table_view.hpp"

namespace millrace {

/// Picks the values of a block with gaps that a pass takes. Without `shares`, a pass takes all and does not ask.
struct RowFilter {
  const SpanTableView<float>* shares = nullptr;
  bool takes_partial = false;
  int components = 1;
  std::int64_t rows_per_frame = 1;

  MILLRACE_ANYWHERE bool takes(std::int64_t frame, std::int64_t element) const {
    const float share = shares->at(frame, element);
    return takes_partial ? share > 0 : share == 1;
  }
};

}  // namespace millrace
