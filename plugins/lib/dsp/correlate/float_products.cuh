// The first pass of a correlation on the GPU.
#pragma once

#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

/// A thread takes a tile of pairs, so each value loaded serves several products.
/// Each sum is of `rows_per_thread` products at most, and is divided by that, so that it overflows only if a product
/// does.
template <class T, bool Filtered>
struct SumProducts {
  static constexpr int tile = 4;

  CorrelatorShape shape;
  RowRuns runs;
  std::int64_t rows_left;
  const T* in;
  T* sums;
  RowFilter filter;

  MILLRACE_ANYWHERE std::int64_t tiles() const { return (shape.inputs + tile - 1) / tile; }

  __device__ void operator()(std::int64_t index) const {
    const auto take = [&](std::int64_t length) {
      const std::int64_t part = index % length;
      index /= length;
      return part;
    };
    const std::int64_t k = take(shape.inner);
    const std::int64_t first_j = take(tiles()) * tile;
    const std::int64_t first_i = take(tiles()) * tile;
    const std::int64_t group = take(shape.outer);
    const std::int64_t run = index / rows_left;

    // NOLINTBEGIN(modernize-avoid-c-arrays): registers.
    T totals[tile][tile] = {};
    for (std::int64_t row = runs.begin(run) + index % rows_left, end = runs.end(run); row < end; row += rows_left) {
      const T* x = in + (row * shape.outer + group) * shape.inputs * shape.inner + k;
      const auto load = [&](std::int64_t input) {
        if (input >= shape.inputs) return T{};
        if constexpr (Filtered) {
          if (!filter.takes(row, (group * shape.inputs + input) * shape.inner + k)) return T{};
        }
        return x[input * shape.inner];
      };
      T b[tile];
      // NOLINTEND(modernize-avoid-c-arrays)
#pragma unroll
      for (int j = 0; j < tile; ++j) b[j] = conjugate(load(first_j + j)) * (RealOf<T>{1} / rows_per_thread);
#pragma unroll
      for (int i = 0; i < tile; ++i) {
        const T a = load(first_i + i);
#pragma unroll
        for (int j = 0; j < tile; ++j) totals[i][j] = totals[i][j] + a * b[j];
      }
    }
    T* to = sums + (index * shape.outer + group) * shape.inputs * shape.inputs * shape.inner + k;
#pragma unroll
    for (int pair = 0; pair < tile * tile; ++pair) {
      const std::int64_t i = first_i + pair / tile;
      const std::int64_t j = first_j + pair % tile;
      if (i < shape.inputs && j < shape.inputs)
        to[(i * shape.inputs + j) * shape.inner] = totals[pair / tile][pair % tile];
    }
  }
};

}  // namespace millrace
