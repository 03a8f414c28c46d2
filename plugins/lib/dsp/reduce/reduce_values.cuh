// Sums, means and extremes of any dtype on the GPU. Including this compiles the kernels for all dtypes, which takes
// long.
#pragma once

#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

/// Queues a reduction of the values that the output's filter takes. Only a MiddlePass can filter, so runs with gaps
/// always get one. If they are too short to have scratch for it, `spare` provides that.
inline void reduce_values(cudaStream_t stream, const Reduction& reduction, const void* values, void* scratch,
                          DeviceBuffer& spare, const RunOutput& to) {
  reduction.with_reducer([&]<class Reducer>(Reducer reducer) {
    using Total = typename Reducer::Total;
    const auto* in = static_cast<const typename Reducer::Value*>(values);
    if (to.filter.shares == nullptr)
      return reduce_runs(stream, reducer, ColumnReader<Reducer, true>{in, to.runs}, scratch, to);
    void* const totals =
        rows_after_pass(to.runs) > 1 ? scratch : spare.reserve(to.runs.size() * to.runs.width * sizeof(Total));
    reduce_by_way_of<true>(static_cast<Total*>(totals), stream, reducer,
                           ColumnReader<Reducer, true>{in, to.runs, to.filter}, to);
  });
}

}  // namespace millrace
