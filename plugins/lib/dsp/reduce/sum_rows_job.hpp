// The arguments of the SumRows kernel.
#pragma once

#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

struct SumRowsJob {
  static constexpr int threads = 256;

  const void* in;
  double* totals;  ///< `parts` rows for each run.
  RowRuns runs;
  std::int64_t parts;
  RowFilter filter;
  FragmentArguments load;
};

}  // namespace millrace
