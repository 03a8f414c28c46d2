// What a kernel writes in place of its frames when it has absorbed an `integrate`. See FusedIntegrate.
#pragma once

#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"

namespace millrace {

/// The kernel shares out each run's frames among `parts`, in any way that gives none more than the agreed depth. Row
/// `run * parts + part` of `out`, of `runs.width` floats, is the sum of that part's frames, or zeros if it has none.
struct PartialSums {
  RowRuns runs;
  std::int64_t parts;
  /// If it has shares, a sum leaves out the values that it does not take.
  RowFilter filter;
  /// Each term is multiplied by this power of two, so that a sum overflows only if a term would.
  float weight;
  float* out;
};

}  // namespace millrace
