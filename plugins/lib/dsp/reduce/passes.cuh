// Reduces runs of rows on the GPU in passes. In each, a thread merges up to `rows_per_thread` rows of one column,
// taken so that neighbouring threads read neighbouring values. No atomics, so results repeat exactly.
#pragma once

#include <utility>

#include "lib/dsp/reduce/reducer.hpp"
#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/gpu/launch.cuh"

namespace millrace {

constexpr std::int64_t rows_per_thread = 32;

/// How many rows are left of a run after one pass.
inline std::int64_t rows_after_pass(const RowRuns& runs, std::int64_t merged = rows_per_thread) {
  return std::max<std::int64_t>(1, divide_up(std::min(runs.count, runs.rows), merged));
}

/// Runs that all have `rows` rows, as a pass leaves them.
inline RowRuns even_runs(const RowRuns& runs, std::int64_t rows) {
  return {rows, runs.width, runs.size() * rows, 0, 0};
}

/// The most scratch that reduce_runs needs for these runs, or for fewer rows.
inline std::int64_t pass_scratch_bytes(RowRuns runs) {
  std::int64_t bytes = 0;
  for (; rows_after_pass(runs) > 1; runs = even_runs(runs, rows_after_pass(runs))) {
    bytes += runs.size() * rows_after_pass(runs) * runs.width * max_total_bytes;
  }
  return bytes;
}

/// Merges rows of one column. It reads values, or with Lift false, the totals of an earlier pass. A filter costs many
/// registers, so it has kernels of its own.
template <class Reducer, bool Lift, bool Filtered = false>
struct ColumnReader {
  const std::conditional_t<Lift, typename Reducer::Value, typename Reducer::Total>* in;
  RowRuns runs;
  RowFilter filter{};

  __device__ typename Reducer::Total merged(std::int64_t run, std::int64_t first, std::int64_t stride,
                                            std::int64_t column) const {
    auto total = Reducer::identity();
    const std::int64_t end = runs.end(run);
#pragma unroll(Filtered ? 1 : 8)
    for (std::int64_t row = runs.begin(run) + first; row < end; row += stride) {
      if constexpr (Filtered) {
        const std::int64_t value = row % filter.rows_per_frame * runs.width + column;
        if (!filter.takes(row / filter.rows_per_frame, value / filter.components)) continue;
      }
      if constexpr (Lift) {
        total = Reducer::merge(total, Reducer::lift(in[row * runs.width + column]));
      } else {
        total = Reducer::merge(total, in[row * runs.width + column]);
      }
    }
    return total;
  }
};

template <class Reducer, bool Lift, bool Filtered>
struct MiddlePass {
  ColumnReader<Reducer, Lift, Filtered> from;
  std::int64_t rows_left;
  typename Reducer::Total* to;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t row = i / from.runs.width;
    to[i] = from.merged(row / rows_left, row % rows_left, rows_left, i % from.runs.width);
  }
};

/// Where the reduced runs go.
struct RunOutput {
  RowRuns runs;
  void* results;
  const void* carried_in;  ///< Totals of the first run so far.
  void* carried_out;       ///< Totals of the last run, if it goes on. It must not overlap carried_in.
  unsigned long long* clipped;
  /// Set if there are gaps. A pass then writes only the results whose takes_partial matches its filter's.
  const SpanTableView<GapCorrection>* corrections = nullptr;
  RowFilter filter{};
};

template <class Reducer, bool Lift>
struct LastPass {
  Reducer reducer;
  ColumnReader<Reducer, Lift> from;
  RunOutput to;

  __device__ void operator()(std::int64_t i) const {
    using Total = typename Reducer::Total;
    const std::int64_t run = i / to.runs.width;
    const std::int64_t column = i % to.runs.width;
    Total total = from.merged(run, 0, 1, column);
    if (run == 0 && to.runs.carried > 0)
      total = Reducer::merge(static_cast<const Total*>(to.carried_in)[column], total);
    if (run == to.runs.finished) {
      static_cast<Total*>(to.carried_out)[column] = total;
      return;
    }
    int clipped = 0;
    auto& result = static_cast<typename Reducer::Result*>(to.results)[i];
    if (to.corrections == nullptr) {
      result = reducer.finish(total, static_cast<double>(to.runs.length(run)), clipped);
    } else {
      // A reduction along an axis has this many runs in each frame.
      const std::int64_t per_frame = to.filter.rows_per_frame > 1 ? to.filter.rows_per_frame / to.runs.count : 1;
      const GapCorrection correction =
          to.corrections->at(run / per_frame, (run % per_frame * to.runs.width + column) / to.filter.components);
      if (correction.takes_partial == to.filter.takes_partial)
        result = finish_corrected(reducer, total, correction, clipped);
    }
    if (clipped > 0) atomicAdd(to.clipped, 1);
  }
};

/// The reducer whose MiddlePass serves this one. A mean of integers differs from their sum only in the last pass.
template <class Reducer>
struct MiddleReducer {
  using Type = Reducer;
};
template <class T>
struct MiddleReducer<IntegerSum<T, true>> {
  using Type = IntegerSum<T, false>;
};

/// The totals of a minimum or maximum are values, so the kernels for its input serve for them too.
/// nvcc 12.0 cannot compile this inside the function that uses it.
template <class Reducer>
using TotalsReader = ColumnReader<Reducer, std::is_same_v<typename Reducer::Value, typename Reducer::Total>>;

template <class Reducer, bool Lift>
void reduce_runs(cudaStream_t stream, Reducer reducer, ColumnReader<Reducer, Lift> from, void* scratch,
                 const RunOutput& to);

/// Queues one pass into `totals`, and then the rest of the reduction, whose scratch follows those.
template <bool Filtered, class Reducer, bool Lift>
void reduce_by_way_of(typename Reducer::Total* totals, cudaStream_t stream, Reducer reducer,
                      ColumnReader<Reducer, Lift> from, const RunOutput& to) {
  const std::int64_t rows_left = rows_after_pass(from.runs);
  const std::int64_t count = from.runs.size() * rows_left * from.runs.width;
  using Middle = MiddlePass<typename MiddleReducer<Reducer>::Type, Lift, Filtered>;
  launch_each(stream, count, Middle{{from.in, from.runs, from.filter}, rows_left, totals});
  using Totals = TotalsReader<decltype(reducer.of_totals())>;
  reduce_runs(stream, reducer.of_totals(), Totals{totals, even_runs(from.runs, rows_left)}, totals + count, to);
}

/// Queues all passes of a reduction. `scratch` has pass_scratch_bytes.
template <class Reducer, bool Lift>
void reduce_runs(cudaStream_t stream, Reducer reducer, ColumnReader<Reducer, Lift> from, void* scratch,
                 const RunOutput& to) {
  if (rows_after_pass(from.runs) == 1)
    return launch_each(stream, from.runs.size() * from.runs.width, LastPass<Reducer, Lift>{reducer, from, to});
  reduce_by_way_of<false>(static_cast<typename Reducer::Total*>(scratch), stream, reducer, from, to);
}

}  // namespace millrace
