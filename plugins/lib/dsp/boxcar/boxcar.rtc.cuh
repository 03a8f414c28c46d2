// The two kernels of boxcar. A thread takes one cell, and adds in the same order as the CPU.
#pragma once

#include "lib/dsp/boxcar/boxcar_job.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"
#include "lib/jit/fragment_support.rtc.cuh"

namespace millrace {

/// The first of this warp's 32 cells. The warps of a block take cells that are about a frame apart, so that they find
/// most of each other's values in the cache. The number of blocks must be a multiple of `Apart`.
template <std::int64_t Apart>
__device__ std::int64_t first_boxcar_cell() {
  constexpr std::int64_t warps = BoxcarJob::threads / 32;
  return ((blockIdx.x / Apart * warps + threadIdx.x / 32) * Apart + blockIdx.x % Apart) * 32;
}

template <class T, std::int64_t Elements, std::int64_t Apart, int Partial>
struct BoxcarPartials {
  using Job = BoxcarJob;
  static constexpr int threads = Job::threads, min_blocks = 4;

  static __device__ void run(const Job& job) {
    const std::int64_t cell = first_boxcar_cell<Apart>() + threadIdx.x % 32;
    if (cell >= job.partial_cells) return;
    const T* const in = static_cast<const T*>(job.in) + cell;
    T sum = 0;
#pragma unroll 8
    for (int k = 0; k < Partial; ++k) sum += read_only(in + k * Elements);
    static_cast<T*>(job.partials)[cell] = sum;
  }
};

/// One cell's sum, as it widens.
template <class T, std::int64_t Elements, int Partial>
struct WideningSum {
  const BoxcarJob& job;
  std::int64_t at;
  T sum = 0;

  /// Returns the result of the job's step `i`.
  __device__ __forceinline__ T widen(int i, int partials, int singles) {
#pragma unroll 8
    for (int k = 0; k < partials; ++k, at += Partial * Elements) sum += read_only(static_cast<T*>(job.partials) + at);
#pragma unroll 8
    for (int k = 0; k < singles; ++k, at += Elements) sum += read_only(static_cast<const T*>(job.in) + at);
    return sum * read_only(static_cast<const T*>(job.scales) + i);
  }
};

/// For a few widths, whose `Steps::all` are constants, so that no load need wait for an earlier sum. A warp's results
/// are contiguous, but each thread's come one width at a time, so they are gathered in shared memory.
template <class T, std::int64_t Elements, std::int64_t Apart, int Partial, class Steps>
struct FewBoxcars {
  using Job = BoxcarJob;
  static constexpr int threads = Job::threads, min_blocks = 4;
  static constexpr int widths = Steps::all.size();
  static constexpr int pitch = widths | 1;

  static __device__ void run(const Job& job) {
    const int lane = threadIdx.x % 32;
    const std::int64_t first = first_boxcar_cell<Apart>();
    const auto cells = static_cast<int>(std::clamp<std::int64_t>(job.cells - first, 0, 32));
    T* const results = shared_memory<T>() + threadIdx.x / 32 * 32 * pitch;
    if (lane < cells) {
      WideningSum<T, Elements, Partial> sum{job, first + lane};
      unrolled<widths>([&](auto i) {
        constexpr BoxcarStep step = Steps::all[decltype(i)::value];
        results[lane * pitch + step.index] = sum.widen(i, step.partials, step.singles);
      });
    }
    __syncwarp();
    T* const out = static_cast<T*>(job.out) + first * widths;
    unrolled<widths>([&](auto round) {
      const int k = round * 32 + lane;
      if (k < cells * widths) out[k] = results[k / widths * pitch + k % widths];
    });
  }
};

template <class T, std::int64_t Elements, std::int64_t Apart, int Partial>
struct ManyBoxcars {
  using Job = BoxcarJob;
  static constexpr int threads = Job::threads, min_blocks = 4;

  static __device__ void run(const Job& job) {
    const std::int64_t cell = first_boxcar_cell<Apart>() + threadIdx.x % 32;
    if (cell >= job.cells) return;
    WideningSum<T, Elements, Partial> sum{job, cell};
    for (int i = 0; i < job.widths; ++i) {
      const BoxcarStep step = job.steps[i];
      static_cast<T*>(job.out)[cell * job.widths + step.index] = sum.widen(i, step.partials, step.singles);
    }
  }
};

}  // namespace millrace
