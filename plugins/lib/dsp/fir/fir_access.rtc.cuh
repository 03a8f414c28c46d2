// How the GPU's FIR kernels read a block's input, multiply it by taps, and write results.
#pragma once

#include "lib/dsp/fir/fir_job.hpp"

namespace millrace {

/// sum + x * tap, in as few instructions as there are products.
template <class T, class Tap>
__device__ __forceinline__ T add_product(T sum, T x, Tap tap) {
  if constexpr (is_complex<Tap>) {
    return {sum.re + x.re * tap.re - x.im * tap.im, sum.im + x.re * tap.im + x.im * tap.re};
  } else {
    return sum + x * tap;
  }
}

template <class T>
__device__ T shuffle_xor(T value, int distance) {
  if constexpr (is_complex<T>) {
    return {shuffle_xor(value.re, distance), shuffle_xor(value.im, distance)};
  } else {
    return __shfl_xor_sync(~0U, value, distance);
  }
}

/// Merges the values of every `Stride`-th of each `Lanes` neighbouring threads, and gives the result to them all.
template <int Lanes, int Stride = 1, class T, class Merge>
__device__ T merged_over(T value, Merge merge) {
#pragma unroll
  for (int distance = Lanes / 2; distance >= Stride; distance /= 2) value = merge(value, shuffle_xor(value, distance));
  return value;
}

template <class Load, class Store, class Tap, FirShape Filter>
struct FirAccess {
  using T = typename Load::Out;
  using Stored = typename Load::In;
  static constexpr std::int64_t elements = Filter.elements;

  /// Those of `count` frames from `first` that are not zeros, counted from `first`.
  struct Present {
    int first, count;

    __device__ bool has(int frame) const { return static_cast<unsigned>(frame - first) < static_cast<unsigned>(count); }
  };
  static __device__ Present present(const FirBlock& block, std::int64_t first, int count) {
    const auto from = static_cast<int>(std::clamp<std::int64_t>(block.first_frame - first, 0, count));
    return {from, static_cast<int>(std::clamp<std::int64_t>(block.end_frame - first, from, count)) - from};
  }

  static __device__ const Stored* address(const FirBlock& block, std::int64_t frame, std::int64_t element) {
    return static_cast<const Stored*>(block.in) + (frame * elements + element);
  }

  static __device__ T read(const FirBlock& block, std::int64_t frame, std::int64_t element) {
    if (frame < block.first_frame || frame >= block.end_frame) return T{};
    return Load::apply(*address(block, frame, element), frame, element, block.load);
  }

  static __device__ void write(const FirBlock& block, std::int64_t frame, std::int64_t element, T result) {
    static_cast<typename Store::Out*>(block.out)[frame * elements + element] =
        Store::apply(result, frame, element, block.store);
  }

  /// One result's direct sum, by `Lanes` neighbouring threads, over its taps from `first` up to `end`. `window` is the
  /// frame under the first of the row. The whole warp must call it.
  template <int Lanes>
  static __device__ T sum(const FirBlock& block, int branch, std::int64_t window, std::int64_t element, int first,
                          int end) {
    constexpr FirShape filter = Filter;
    const Tap* const taps = static_cast<const Tap*>(block.taps) + std::int64_t{filter.row(branch)} * filter.span();
    const Stored* const in = address(block, window, element);
    const Present frames = present(block, window, end);
    first = std::max(std::max(first, filter.padding(branch)), frames.first);
    T total{};
#pragma unroll 4
    for (int j = first + static_cast<int>(threadIdx.x % Lanes); j < frames.first + frames.count; j += Lanes)
      total = add_product(total, Load::apply(in[j * elements], window + j, element, block.load), taps[j]);
    return merged_over<Lanes>(total, [](T a, T b) { return a + b; });
  }
};

}  // namespace millrace
