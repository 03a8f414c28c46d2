// Reduces runs of rows on the GPU in passes. In each, a thread merges up to `fan` rows of one column,
// taken so that neighbouring threads read neighbouring values. No atomics, so results repeat exactly.
#pragma once

#include <millrace/stage/setup.hpp>
#include <utility>

#include "lib/dsp/reduce/reducer.hpp"
#include "lib/dsp/reduce/segments.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/gpu/launch.cuh"

namespace millrace {

constexpr std::int64_t fan = 32;

/// How many rows are left of a run after one pass.
inline std::int64_t rows_after_pass(const Segments& runs, std::int64_t merged = fan) {
  return std::max<std::int64_t>(1, (std::min(runs.count, runs.rows) + merged - 1) / merged);
}

/// Runs that all have `rows` rows, as a pass leaves them.
inline Segments even_runs(const Segments& runs, std::int64_t rows) {
  return {rows, runs.width, runs.size() * rows, 0, 0};
}

/// The most scratch that reduce_runs needs for these runs, or for fewer rows.
inline std::int64_t pass_scratch_bytes(Segments runs) {
  std::int64_t bytes = 0;
  for (; rows_after_pass(runs) > 1; runs = even_runs(runs, rows_after_pass(runs))) {
    bytes += runs.size() * rows_after_pass(runs) * runs.width * total_bytes;
  }
  return bytes;
}

/// Which values of a block with gaps a pass takes. As it is, it takes all.
struct RowFilter {
  const StretchLookup<float>* shares = nullptr;
  bool takes_partial = false;
  int components = 1;
  std::int64_t rows_per_frame = 1;

  __device__ bool takes(std::int64_t frame, std::int64_t element) const {
    const float share = shares->at(frame, element);
    return takes_partial ? share > 0 : share == 1;
  }
};

/// Reads values, or with Lift false, the totals of an earlier pass. A filter costs many registers, so it has kernels of
/// its own.
template <class Reducer, bool Lift, bool Filtered = false>
struct Column {
  const std::conditional_t<Lift, typename Reducer::Value, typename Reducer::Total>* in;
  Segments runs;
  RowFilter filter{};

  __device__ typename Reducer::Total merged(std::int64_t run, std::int64_t first, std::int64_t stride,
                                            std::int64_t column) const {
    auto total = Reducer::nothing();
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
  Column<Reducer, Lift, Filtered> from;
  std::int64_t rows_left;
  typename Reducer::Total* to;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t row = i / from.runs.width;
    to[i] = from.merged(row / rows_left, row % rows_left, rows_left, i % from.runs.width);
  }
};

/// Where the reduced runs go.
struct RunOutput {
  Segments runs;
  void* results;
  const void* carried_in;  ///< Totals of the first run so far.
  void* carried_out;       ///< Those of the last, if it goes on. Not the same memory: both are used at once.
  unsigned long long* clipped;
  /// If there are gaps. A pass writes only the results that ask for the values which its filter takes.
  const StretchLookup<Verdict>* verdicts = nullptr;
  RowFilter filter{};
};

template <class Reducer, bool Lift, bool Filtered>
struct LastPass {
  Reducer reducer;
  Column<Reducer, Lift, Filtered> from;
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
    if (to.verdicts == nullptr) {
      result = reducer.finish(total, static_cast<double>(to.runs.length(run)), clipped);
    } else {
      // A reduction along an axis has this many runs in each frame.
      const std::int64_t per_frame = to.filter.rows_per_frame > 1 ? to.filter.rows_per_frame / to.runs.count : 1;
      const Verdict verdict =
          to.verdicts->at(run / per_frame, (run % per_frame * to.runs.width + column) / to.filter.components);
      if (verdict.takes_partial == to.filter.takes_partial) result = judged(reducer, total, verdict, clipped);
    }
    if (clipped > 0) atomicAdd(to.clipped, 1);
  }
};

template <class Reducer, bool Lift, bool Filtered>
void reduce_runs(const GpuBlock& block, Reducer reducer, Column<Reducer, Lift, Filtered> from, void* scratch,
                 const RunOutput& to) {
  const std::int64_t rows_left = rows_after_pass(from.runs);
  const std::int64_t count = from.runs.size() * rows_left * from.runs.width;
  if (rows_left == 1) return launch_each(block, count, LastPass<Reducer, Lift, Filtered>{reducer, from, to});
  auto* const totals = static_cast<typename Reducer::Total*>(scratch);
  launch_each(block, count, MiddlePass<Reducer, Lift, Filtered>{from, rows_left, totals});
  reduce_runs(block, reducer, Column<Reducer, false>{totals, even_runs(from.runs, rows_left)}, totals + count, to);
}

}  // namespace millrace
