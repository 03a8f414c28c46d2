// The kernel of the stokes stage, between the fragments of the neighbours that it has absorbed.
#pragma once

#include "lib/dsp/stokes/stokes.hpp"

namespace millrace {

/// The Stokes parameters of one of a frame's Pairs.
template <class Load, std::int64_t Pairs, std::int64_t Inner>
__device__ __forceinline__ auto load_stokes(const void* in, std::int64_t frame, std::int64_t pair,
                                            const FragmentArguments& arguments) {
  const auto* const samples = static_cast<const typename Load::In*>(in) + frame * (2 * Pairs);
  const std::int64_t x = StokesPairs{Inner}.sample(pair, 0);
  return stokes_of(Load::apply(samples[x], frame, x, arguments),
                   Load::apply(samples[x + Inner], frame, x + Inner, arguments));
}

template <class Load, class Store, std::int64_t Pairs, std::int64_t Inner>
struct StokesParameters {
  using Job = StokesJob;
  static constexpr int threads = Job::threads;
  static constexpr int min_blocks = 1;

  static __device__ void run(const Job& job) {
    const std::uint64_t first = std::uint64_t{blockIdx.x} * threads * Job::depth + threadIdx.x;
    const std::uint64_t count = job.frames * Pairs;
    std::array<std::array<typename Store::In, 4>, Job::depth> values;
#pragma unroll
    for (int k = 0; k < Job::depth; ++k) {
      const std::uint64_t i = std::min<std::uint64_t>(first + k * threads, count - 1);
      values[k] = load_stokes<Load, Pairs, Inner>(job.in, i / Pairs, i % Pairs, job.load);
    }
#pragma unroll
    for (int k = 0; k < Job::depth; ++k) {
      const std::uint64_t i = first + k * threads;
      if (i >= count) return;
      auto* const results = static_cast<typename Store::Out*>(job.out) + i / Pairs * (4 * Pairs);
#pragma unroll
      for (int parameter = 0; parameter < 4; ++parameter) {
        const std::int64_t element = StokesPairs{Inner}.result(i % Pairs, parameter);
        results[element] = Store::apply(values[k][parameter], i / Pairs, element, job.store);
      }
    }
  }
};

}  // namespace millrace
