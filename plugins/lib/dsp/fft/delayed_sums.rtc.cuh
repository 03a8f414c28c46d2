// The kernels that run before a transform whose inputs have delays.
#pragma once

#include "lib/dsp/fft/delay_job.hpp"
#include "lib/dsp/fft/polyphase_sums.rtc.cuh"

namespace millrace {

/// Works out the corrections of a clock's steps. It has all the work in double precision.
template <std::int64_t Inputs>
struct CorrectDelays {
  using Job = DelayJob;
  static constexpr int threads = 128, min_blocks = 1;

  static __device__ void run(const Job& job) {
    const std::uint64_t index = std::uint64_t{blockIdx.x} * threads + threadIdx.x;
    const std::int64_t step = job.clock.first_step + static_cast<std::int64_t>(index / Inputs);
    const auto input = static_cast<std::int64_t>(index % Inputs);
    if (step < job.clock.end_step)
      job.corrections[step * Inputs + input] = job.clock.correction(job.inputs[input], step);
  }
};

/// Shifts each input's windows, weights them and adds up their taps. While its shift holds, a thread slides over time
/// as in PolyphaseSums.
template <class Load, std::int64_t Channels, std::int64_t Inputs, int Taps, int Steps, std::int64_t Hop>
struct DelayedSums {
  using Job = DelayJob;
  using Sliding = PolyphaseSums<Load, Channels, Inputs, Taps, Steps, Hop>;
  using Value = typename Load::Out;
  static constexpr int threads = Sliding::threads, min_blocks = Sliding::min_blocks;
  static constexpr std::int64_t width = Sliding::width;

  /// One sum, of a window that may reach beyond the stream.
  static __device__ Value sum_alone(const Job& job, std::int64_t step, std::int64_t column) {
    const std::int64_t input = column % Inputs;
    const std::int64_t shift = job.corrections[step * Inputs + input].shift;
    const std::int64_t low = job.windows.low(step, shift);
    const std::int64_t high = job.windows.high(step, shift);
    Value sum{};
#pragma unroll 1
    for (std::int64_t point = column / Inputs; point < high; point += Channels) {
      if (point < low) continue;
      const std::int64_t frame = job.windows.first(step, shift) + point;
      const auto sample = static_cast<const typename Load::In*>(job.fft.in)[frame * Inputs + input];
      sum = sum +
            Load::apply(sample, frame, input, job.fft.load) * static_cast<const RealOf<Value>*>(job.fft.weights)[point];
    }
    return sum;
  }

  static __device__ void run(const Job& job) {
    const std::uint64_t index = std::uint64_t{blockIdx.x} * threads + threadIdx.x;
    const std::int64_t step = job.clock.first_step + static_cast<std::int64_t>(index / width) * Steps;
    if (step >= job.clock.end_step) return;
    const auto column = static_cast<std::int64_t>(index % width);
    const auto steps = static_cast<int>(std::min<std::int64_t>(job.clock.end_step - step, Steps));
    const std::int64_t last = step + steps - 1;
    const std::int64_t shift = job.corrections[step * Inputs + column % Inputs].shift;
    const bool slides = shift == job.corrections[last * Inputs + column % Inputs].shift &&
                        job.windows.low(step, shift) == 0 && job.windows.high(last, shift) == job.windows.length;
    if (!slides) {
#pragma unroll 1
      for (std::int64_t each = step; each <= last; ++each)
        static_cast<Value*>(job.fft.out)[each * width + column] = sum_alone(job, each, column);
    } else if (steps == Steps && is_gapless<Load>(job.fft)) {
      Sliding::template filter<true>(job.fft, step, Steps, column, job.windows.lead + shift);
    } else {
      Sliding::template filter<false>(job.fft, step, steps, column, job.windows.lead + shift);
    }
  }
};

}  // namespace millrace
