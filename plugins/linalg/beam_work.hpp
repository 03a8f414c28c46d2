// What the GPU's kernels for y = W x are compiled for, and how a block's sums become their job.
#pragma once

#include <cuda_runtime_api.h>

#include <millrace/stage/dtype.hpp>
#include <millrace/stage/error.hpp>

#include "lib/dsp/matmul/beam_job.hpp"
#include "lib/dsp/matmul/per_bin.hpp"
#include "lib/dsp/reduce/partial_sums.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

struct BeamWork {
  static constexpr std::int64_t max_depth = 16;

  MatmulLayout layout;
  Dtype dtype;             ///< Of the arithmetic.
  Dtype result;            ///< What is stored.
  std::int64_t count = 0;  ///< Frames in each run that is added up, or 0 if every frame is stored.
  std::int64_t depth = 0;  ///< The most of them that a thread adds up.

  std::int64_t series() const { return layout.groups * layout.inner; }
  std::string shape_type() const {
    return text("BeamShape<", layout.groups, ", ", layout.out, ", ", layout.in, ", ", layout.inner, ", ", layout.bins,
                ">");
  }

  /// Gives the job the parts that have frames, and queues zeros for the rest, which are in the first and last runs.
  void add_up(BeamJob& job, const PartialSums& sums, cudaStream_t stream) const {
    const RowRuns& runs = sums.runs;
    if (runs.size() * sums.parts * depth > INT32_MAX) fail("a block is too large for its kernel; lower engine.block");
    const auto clear_after_parts = [&](std::int64_t run) {
      const std::int64_t used = divide_up(runs.end(run) - runs.begin(run), depth);
      const std::size_t bytes = (sums.parts - used) * runs.width * sizeof(float);
      float* const unused = sums.out + (run * sums.parts + used) * runs.width;
      const cudaError_t status = bytes > 0 ? cudaMemsetAsync(unused, 0, bytes, stream) : cudaSuccess;
      if (status != cudaSuccess) fail(cudaGetErrorString(status));
      return used;
    };
    const std::int64_t last = runs.size() - 1;
    const std::int64_t in_first = last >= 0 ? clear_after_parts(0) : 0;
    const std::int64_t in_others = last > 0 ? (last - 1) * sums.parts + clear_after_parts(last) : 0;
    job.parts = {runs, static_cast<int>(sums.parts), static_cast<int>(in_first),
                 static_cast<int>(in_first + in_others)};
    job.filter = sums.filter;
    job.out = sums.out;
  }
};

}  // namespace millrace
