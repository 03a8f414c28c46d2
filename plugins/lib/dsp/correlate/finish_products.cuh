// The last pass of a correlation of integers.
#pragma once

#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/correlate/packed_samples.hpp"
#include "lib/dsp/reduce/passes.cuh"

namespace millrace {

/// Adds up the pieces of each run, and writes the means on both sides of the diagonal, or above it. Of an unfinished
/// run, only the totals of one side are carried. A thread takes half a row of a cell, and its neighbours take the next
/// channels.
template <class T, int Bytes>
struct FinishProducts {
  static constexpr int parts = is_complex<T> ? 2 : 1;
  static constexpr int columns = 4;
  using Total = std::conditional_t<is_complex<T>, Complex<double>, double>;

  struct alignas(16) HalfRow {
    std::array<int, std::size_t{columns} * parts> sums;
  };

  CorrelatorShape shape;
  const int* sums;
  std::int64_t pieces;
  double gain;
  RunOutput to;

  constexpr PackedShape packed() const {
    return {shape.outer * shape.inner, static_cast<int>(shape.inputs), parts, Bytes};
  }
  std::int64_t threads() const { return to.runs.size() * packed().matrices * packed().cells() * 64 / columns; }

  __device__ void operator()(std::int64_t index) const {
    const auto take = [&](std::int64_t length) {
      const std::int64_t part = index % length;
      index /= length;
      return part;
    };
    const std::int64_t channel = take(shape.inner);
    const std::int64_t place = take(64 / columns) * columns;
    const std::int64_t cell = take(packed().cells());
    const std::int64_t outer = take(shape.outer);
    const std::int64_t run = index;
    // The root may round up to the next row.
    auto row = static_cast<std::int64_t>(std::sqrt(static_cast<float>(2 * cell)));
    if (PackedShape::cell_at(row, 0) > cell) --row;
    const std::int64_t i = row * 8 + place / 8;
    const std::int64_t left = (cell - PackedShape::cell_at(row, 0)) * 8 + place % 8;
    if (i >= shape.inputs || left > i) return;

    const auto totals = add_pieces(sums + run * pieces * packed().piece_sums() + place * parts +
                                   ((outer * shape.inner + channel) * packed().cells() + cell) * packed().cell_sums());
    const double factor = gain / static_cast<double>(to.runs.length(run));
    const auto element = [&](std::int64_t a, std::int64_t b) {
      return (outer * shape.pairs() + shape.pair(a, b)) * shape.inner + channel;
    };
#pragma unroll
    for (int k = 0; k < columns; ++k) {
      const Complex<double> total{static_cast<double>(totals[k * parts]),
                                  static_cast<double>(totals[k * parts + parts - 1])};
      if (left + k > i) continue;
      const std::int64_t above = element(left + k, i);
      finish(run, shape.is_triangle ? above : element(i, left + k), above, recast<Total>(total), factor);
    }
  }

  __device__ auto add_pieces(const int* first) const {
    std::array<std::int64_t, std::size_t{columns} * parts> totals{};
#pragma unroll(4 / Bytes)
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
#pragma unroll
      for (int term = 0; term < Bytes * Bytes; ++term) {
        const HalfRow half =
            *reinterpret_cast<const HalfRow*>(first + piece * packed().piece_sums() + term * 64 * parts);
        const std::int64_t weight = Bytes == 1 ? 1 : 65536 >> 8 * (term / 2 + term % 2);
#pragma unroll
        for (int k = 0; k < columns * parts; ++k) totals[k] += half.sums[k] * weight;
      }
    }
    return totals;
  }

  /// `total` is of a pair on or below the diagonal. In a triangle, `element` is the place of its mirror image.
  __device__ void finish(std::int64_t run, std::int64_t element, std::int64_t mirror, Total total,
                         double factor) const {
    if (run == 0 && to.runs.carried > 0) total = total + static_cast<const Total*>(to.carried_in)[element];
    if (run == to.runs.finished) {
      static_cast<Total*>(to.carried_out)[element] = total;
      return;
    }
    if (to.corrections != nullptr) {
      const GapCorrection correction = to.corrections->at(run, element);
      if (correction.takes_partial != to.filter.takes_partial) return;
      factor = correction.divisor > 0 ? gain / correction.divisor : 0;
    }
    T* const means = static_cast<T*>(to.results) + run * shape.products();
    const T mean = with_precision<T>(total * factor);
    means[element] = shape.is_triangle ? conjugate(mean) : mean;
    if (mirror != element) means[mirror] = conjugate(mean);
  }
};

}  // namespace millrace
