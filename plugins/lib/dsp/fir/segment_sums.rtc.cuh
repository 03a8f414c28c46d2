// Direct sums of all of a segment's windows, for when too few results of its FFT convolution can be kept.
#pragma once

#include "lib/dsp/fir/fir_access.rtc.cuh"

namespace millrace {

/// The consecutive windows that a thread sums together. It is odd, which keeps threads on different banks.
constexpr int segment_run = 9;
using SegmentRun = std::array<Complex<float>, segment_run>;

/// `Count` taps are summed by themselves first, so that rounding grows more slowly with a filter's length.
template <int Count, class Tap>
__device__ __forceinline__ void add_segment_taps(SegmentRun& run, const Complex<float>* samples, const Tap* taps) {
  SegmentRun part{};
#pragma unroll
  for (int j = 0; j < Count; ++j) {
#pragma unroll
    for (int i = 0; i < segment_run; ++i) part[i] = add_product(part[i], samples[j + i], taps[j]);
  }
#pragma unroll
  for (int i = 0; i < segment_run; ++i) run[i] = run[i] + part[i];
}

/// The results of the windows that start at the first samples, over the taps from `first` up to `end`.
template <class Tap>
__device__ SegmentRun sum_segment_run(const Complex<float>* samples, const Tap* taps, int first, int end) {
  constexpr int unrolled_taps = 16;
  SegmentRun run{};
  int j = first;
#pragma unroll 1
  for (; j + unrolled_taps <= end; j += unrolled_taps) add_segment_taps<unrolled_taps>(run, samples + j, taps + j);
#pragma unroll 1
  for (; j < end; ++j) add_segment_taps<1>(run, samples + j, taps + j);
  return run;
}

}  // namespace millrace
