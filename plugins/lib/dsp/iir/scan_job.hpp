// The arguments and sizes of the kernels that run an IIR filter in parallel over time. See time_scan.hpp.
#pragma once

#include "lib/dsp/iir/section.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gaps/span_table_view.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// A column is a real or imaginary part of an element. A state has two values for each section.
struct IirScanJob {
  static constexpr int run_bits = 6;
  static constexpr int run_frames = 1 << run_bits;
  static constexpr int run_threads = 128;
  static constexpr int join_threads = 256;

  const void* in;
  void* out;
  std::int64_t frames;
  const double* weights;  ///< See IirScanTables.
  const double* powers;
  double* sums;                        ///< [summed_runs, state + 1, columns]. The last is a count of the samples taken.
  const double* state;                 ///< [state, columns], before the block.
  double* next_state;                  ///< After it.
  const SpanTableView<float>* shares;  ///< Of the input. Null if it has no gap.
  unsigned long long* broken;          ///< Counts the samples that are not filterable, unless they are lost.
  int levels;                          ///< How many bits summed_runs has.
  int first_level;                     ///< Of one launch of the joins.
  std::array<IirSection, max_iir_sections> sections;
  FragmentArguments load;

  constexpr std::int64_t runs() const { return divide_up(frames, run_frames); }
  /// No run starts from the last one's sum.
  constexpr std::int64_t summed_runs() const { return (frames - 1) / run_frames; }
};

/// A block of threads joins `pairs` pairs of sums in each of `width` columns, then half as many, and so on.
struct IirJoinShape {
  int width = 1;
  int pairs = IirScanJob::join_threads;
  int levels = 9;
  std::int64_t strips = 1;  ///< Of `width` columns.

  constexpr explicit IirJoinShape(std::int64_t columns) {
    for (; width < columns && width < 32; width *= 2, pairs /= 2) --levels;
    strips = divide_up(columns, width);
  }
};

/// Calls `sum(blocks, job)`, and then `join(blocks, job)` as often as it takes, with the blocks of threads to launch.
template <class Sum, class Join>
void launch_iir_sums(IirScanJob job, std::int64_t columns, Sum sum, Join join) {
  sum(divide_up(job.summed_runs() * columns, IirScanJob::run_threads), job);
  const IirJoinShape shape(columns);
  for (job.first_level = 0; job.first_level + 1 < job.levels; job.first_level += shape.levels)
    join(shape.strips * divide_up(job.summed_runs() >> (job.first_level + 1), shape.pairs), job);
}

}  // namespace millrace
