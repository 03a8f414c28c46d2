// The filter of a polyphase filter bank with many taps, as a kernel of its own before the transform.
#pragma once

#include "lib/dsp/fft/fft_job.hpp"

namespace millrace {

/// A step is Channels frames of Inner elements. Each thread takes one of those elements through Steps steps, so it
/// loads a sample or a weight once for many sums. The output has the input's order. Steps are Hop frames
/// apart, which only with one tap may differ from Channels.
template <class Load, std::int64_t Channels, std::int64_t Inner, int Taps, int Steps, std::int64_t Hop = Channels>
struct PolyphaseSums {
  using Job = FftJob;
  using Value = typename Load::Out;
  using Real = RealOf<Value>;
  using Sums = std::array<Value, Steps>;
  static constexpr int threads = 128, min_blocks = 4;
  static constexpr std::int64_t width = Channels * Inner;
  /// The most weights that are in registers at once.
  static constexpr int group = 16;

  /// Adds the terms of Count taps from `tap` on. Unless IsWhole, there may be gaps, and only the first `steps` of the
  /// sums have their input. Step 0 begins at frame `origin`.
  template <int Count, bool IsWhole>
  static __device__ __forceinline__ void add(const Job& job, std::int64_t step, int steps, std::int64_t column, int tap,
                                             std::int64_t origin, Sums& sums) {
    using Chain = std::conditional_t<IsWhole, typename Load::Gapless, Load>;
    const auto* const from =
        static_cast<const typename Load::In*>(job.in) + (origin + (step + tap) * Hop) * Inner + column;
    const Real* const weights = static_cast<const Real*>(job.weights) + tap * Channels + column / Inner;
    std::array<Real, Count> h;
#pragma unroll
    for (int t = 0; t < Count; ++t) h[t] = weights[t * Channels];
#pragma unroll
    for (int i = 0; i < Steps + Count - 1; ++i) {
      const int row = IsWhole ? i : std::min(i, steps + Count - 2);
      const Value x = Chain::apply(from[row * Hop * Inner], origin + (step + tap + row) * Hop + column / Inner,
                                   column % Inner, job.load);
#pragma unroll
      for (int t = 0; t < Count; ++t) {
        if (i - t >= 0 && i - t < Steps) sums[i - t] = sums[i - t] + x * h[t];
      }
    }
  }

  template <bool IsWhole>
  static __device__ __forceinline__ void filter(const Job& job, std::int64_t step, int steps, std::int64_t column,
                                                std::int64_t origin = 0) {
    Sums sums{};
#pragma unroll 1
    for (int tap = 0; tap + group <= Taps; tap += group)
      add<group, IsWhole>(job, step, steps, column, tap, origin, sums);
    if constexpr (Taps % group != 0)
      add<Taps % group, IsWhole>(job, step, steps, column, Taps / group * group, origin, sums);
    Value* const to = static_cast<Value*>(job.out) + step * width + column;
#pragma unroll
    for (int i = 0; i < Steps; ++i) {
      if (IsWhole || i < steps) to[i * width] = sums[i];
    }
  }

  static __device__ void run(const Job& job) {
    const std::uint64_t index = std::uint64_t{blockIdx.x} * threads + threadIdx.x;
    const std::int64_t step = index / width * Steps;
    if (step + Steps <= job.steps && is_gapless<Load>(job)) {
      filter<true>(job, step, Steps, index % width);
    } else if (step < job.steps) {
      filter<false>(job, step, static_cast<int>(std::min<std::int64_t>(job.steps - step, Steps)), index % width);
    }
  }
};

}  // namespace millrace
