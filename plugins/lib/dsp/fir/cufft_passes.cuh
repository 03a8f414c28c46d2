// The passes round cuFFT, for FFT convolution in double precision or with very long filters.
#pragma once

#include "lib/dsp/fir/fft_accuracy.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/launch.cuh"

namespace millrace {

template <class T>
__device__ T shuffle_down(T value, int distance) {
  if constexpr (is_complex<T>) {
    return {shuffle_down(value.re, distance), shuffle_down(value.im, distance)};
  } else {
    return __shfl_down_sync(~0U, value, distance);
  }
}

template <class T>
struct GatherSegments {
  OverlapSave plan;
  const T* in;
  std::int64_t in_frames;
  Complex<RealOf<T>>* samples;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t row = i / plan.points;
    const std::int64_t at = plan.origin(row) + i % plan.points;
    const std::int64_t frame = at / plan.filter.up;
    const bool present = frame * plan.filter.up == at && frame < in_frames;
    samples[i] = recast<Complex<RealOf<T>>>(
        present ? finite_part(in[frame * plan.filter.elements + row % plan.filter.elements]) : T{});
  }
};

template <class Bin>
struct MultiplySpectra {
  const Bin* spectrum;
  std::int64_t points;
  Bin* bins;

  __device__ void operator()(std::int64_t i) const { bins[i] = bins[i] * spectrum[i & (points - 1)]; }
};

/// The threads of a warp, all of which must make the same calls.
struct WholeWarp {
  static constexpr int size = warp_size;
  int index;

  template <class V, class Merge>
  __host__ __device__ V merged(V value, [[maybe_unused]] Merge merge) const {
#ifdef __CUDA_ARCH__
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
      value = merge(value, __shfl_xor_sync(~0U, value, distance));
#endif
    return value;
  }
};

template <class T>
struct SummariseChunks {
  FftAccuracy<T> accuracy;

  __device__ void operator()(std::int64_t i) const {
    accuracy.summarise_chunk(i / accuracy.plan.filter.elements, i % accuracy.plan.filter.elements);
  }
};

/// A warp for each row, and after those a thread for each group.
template <class T>
struct SummariseRowsAndGroups {
  using R = RealOf<T>;

  FftAccuracy<T> accuracy;
  std::int64_t rows;
  const Complex<R>* results;
  SegmentSummary<R>* segments;
  GroupSummary<R>* groups;

  __device__ void operator()(std::int64_t thread) const {
    if (const std::int64_t i = thread - rows * warp_size; i >= 0) {
      groups[i] = accuracy.group(i / accuracy.plan.filter.elements, i % accuracy.plan.filter.elements);
      return;
    }
    const std::int64_t row = thread / warp_size;
    const WholeWarp threads{static_cast<int>(thread % warp_size)};
    SegmentSummary<R> segment = accuracy.segment(row, threads);
    accuracy.add_inverse_error(results + row * accuracy.plan.points, segment, threads);
    if (threads.index == 0) segments[row] = segment;
  }
};

/// Each thread checks one result of the transforms. Its warp then sums directly, one by one, those that failed.
template <class T, class Tap>
struct PickResults {
  using R = RealOf<T>;

  FftAccuracy<T> accuracy;
  std::int64_t count;
  const Complex<R>* results;
  const SegmentSummary<R>* segments;
  const GroupSummary<R>* groups;
  const Tap* bank;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const OverlapSave& plan = accuracy.plan;
    const Polyphase& filter = plan.filter;
    // Of a direct sum: its first tap and first value, and how many of them.
    std::int64_t tap = 0;
    std::int64_t value = 0;
    int length = 0;
    bool is_accepted = true;
    if (i < count) {
      const std::int64_t at = i / filter.elements * filter.down;
      const std::int64_t element = i % filter.elements;
      const std::int64_t row = at / plan.fresh * filter.elements + element;
      T result = recast<T>(results[(row + 1) * plan.points - plan.fresh + at % plan.fresh]);
      if (const SegmentSummary<R> segment = segments[row]; !accuracy.is_surely_accurate(result, segment)) {
        const std::int64_t frame = at / filter.up;
        const GroupSummary<R> group = groups[(frame >> accuracy.taps.chunk_bits) * filter.elements + element];
        is_accepted = accuracy.accept(result, group, segment);
        const auto needed = accuracy.needed_taps(frame, group);
        tap = at % filter.up * filter.span + needed.first;
        value = (frame + needed.first) * filter.elements + element;
        length = static_cast<int>(needed.end - needed.first);
      }
      if (is_accepted) out[i] = result;
    }
    const int index = static_cast<int>(i % warp_size);
    for (unsigned left = __ballot_sync(~0U, is_accepted ? 0 : 1); left != 0; left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const Tap* const taps = bank + __shfl_sync(~0U, tap, owner);
      const T* const x = accuracy.in + __shfl_sync(~0U, value, owner);
      const int end = __shfl_sync(~0U, length, owner);
      T sum{};
#pragma unroll 4
      for (int j = index; j < end; j += warp_size) sum = sum + x[j * filter.elements] * taps[j];
      for (int distance = warp_size / 2; distance > 0; distance /= 2) sum = sum + shuffle_down(sum, distance);
      if (index == 0) out[i + owner] = sum;
    }
  }
};

/// All of a warp's threads must take part in its shuffles.
inline std::int64_t whole_warps(std::int64_t threads) { return pad_to(threads, warp_size); }

}  // namespace millrace
