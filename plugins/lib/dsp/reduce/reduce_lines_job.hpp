// What the host and the ReduceLines kernel share.
#pragma once

#include "lib/gaps/span_table_view.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// A thread keeps this much of a line in registers, as keys of at least 4 bytes.
constexpr int held_line_bytes = 128;

struct ReduceLinesJob {
  const void* in;
  void* out;
  std::int64_t lines;
  const SpanTableView<float>* shares;  ///< Null if the block has no gap.
  FragmentArguments load;
};

}  // namespace millrace
