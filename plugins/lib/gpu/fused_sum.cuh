// Lets a sum or mean on the GPU take the fragments in front of it, such as a convert and a power.
#pragma once

#include "lib/dsp/reduce/passes.cuh"
#include "lib/dsp/reduce/sum_rows_job.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class FusedSum {
 public:
  /// False until it has absorbed a neighbour.
  explicit operator bool() const { return !fusion_.load.empty(); }

  /// `width` is the number of real values in a row.
  void configure(const Reduction& reduction, const Stream& in, std::int64_t width) {
    can_fuse_ = reduction.is_sum() && in.dtype.real() == dtype_of<float>();
    is_mean_ = reduction.op == "mean";
    elements_ = in.elements();
    columns_ = width / in.dtype.components();
    fusion_.configure(in, in);
  }
  bool absorb(Neighbour& neighbour) { return can_fuse_ && !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(const Start& start) {
    if (!*this) return;
    const std::string type = text("SumRows<Load, ", elements_, ", ", columns_, ">");
    kernel_ = RuntimeKernel({"lib/dsp/reduce/sum_rows.rtc.cuh", fusion_.load.source("Load"), type}, start);
  }

  /// As reduce_values. Runs that are too short to have scratch use `spare`, which has a row of doubles for each.
  void reduce(const GpuBlock& block, void* scratch, void* spare, const RunOutput& to) const {
    const RowRuns summed = even_runs(to.runs, rows_after_pass(to.runs));
    auto* const totals = static_cast<double*>(summed.count > 1 ? scratch : spare);
    const SumRowsJob job{block.input().data, totals, to.runs, summed.count, to.filter, fusion_.load.arguments(block)};
    kernel_.launch(divide_up(summed.rows * columns_, SumRowsJob::threads), job, block.stream());
    reduce_runs(block.stream(), FloatSum<float>{is_mean_}, ColumnReader<FloatSum<float>, false>{totals, summed},
                totals + summed.rows * summed.width, to);
  }

 private:
  KernelFusion fusion_;
  RuntimeKernel kernel_;
  std::int64_t elements_ = 1;
  std::int64_t columns_ = 1;
  bool can_fuse_ = false;
  bool is_mean_ = false;
};

}  // namespace millrace
