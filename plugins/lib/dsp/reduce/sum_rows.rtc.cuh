// The first pass of a sum of single-precision values that come from fragments. See passes.cuh for the rest.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/reduce/sum_rows_job.hpp"

namespace millrace {

/// A frame has Elements, and a row has Columns. A thread adds up every `parts`-th row of one column of a run.
template <class Load, std::int64_t Elements, std::int64_t Columns>
struct SumRows {
  using Job = SumRowsJob;
  using Total = std::conditional_t<is_complex<typename Load::Out>, Complex<double>, double>;
  static constexpr int threads = Job::threads;
  static constexpr int min_blocks = 1;
  static constexpr int loads_in_flight = 8;

  static __device__ void run(const Job& job) {
    const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
    const std::int64_t run = index / Columns / job.parts;
    if (run >= job.runs.size()) return;
    const std::int64_t end = job.runs.end(run) * Columns;
    const std::int64_t stride = job.parts * Columns;
    const auto* in = static_cast<const typename Load::In*>(job.in);
    Total total{};
    const auto add = [&](typename Load::In x, std::int64_t i) {
      total = total + with_precision<Total>(Load::apply(x, i / Elements, i % Elements, job.load));
    };
    std::int64_t i = job.runs.begin(run) * Columns + index - run * stride;
    for (; job.filter.shares == nullptr && i + (loads_in_flight - 1) * stride < end; i += loads_in_flight * stride) {
      std::array<typename Load::In, loads_in_flight> given;
      unrolled<loads_in_flight>([&](auto k) { given[k] = in[i + k * stride]; });
      unrolled<loads_in_flight>([&](auto k) { add(given[k], i + k * stride); });
    }
#pragma unroll 1
    for (; i < end; i += stride) {
      if (job.filter.shares == nullptr || job.filter.takes(i / Elements, i % Elements)) add(in[i], i);
    }
    reinterpret_cast<Total*>(job.totals)[index] = total;
  }
};

}  // namespace millrace
