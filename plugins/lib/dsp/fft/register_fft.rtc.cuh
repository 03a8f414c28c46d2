// A single-precision forward FFT inside a kernel, so that what comes before and after it needs no trip through memory.
//
//   using Fft = PowerOfTwoFft<4096, 16>;  // Host: FftPasses::power_of_two(4096, 16), for threads and shared_points().
//   Fft::Points x;                        // x[m] is point thread + m * Fft::threads,
//   Fft::transform(x, {thread, shared}, roots);  // and is now that bin. `roots` is a copy of twiddle_table(passes).
//
// An inverse transform is a forward one between two conjugations. Neither is scaled.
#pragma once

#include "lib/dsp/fft/butterfly.rtc.cuh"

namespace millrace {

/// A thread's part in one transform. A block may do several at once.
struct FftSeat {
  int thread;              ///< From 0 up to the transform's `threads`.
  Complex<float>* shared;  ///< The transform's own `shared_points` of shared memory.
};

/// `Plan::passes` is a constant FftPasses.
template <class Plan>
struct RegisterFft {
  static constexpr int length = Plan::passes.length();
  static constexpr int threads = Plan::passes.threads;
  static constexpr int shared_points = Plan::passes.shared_points();

  /// A thread's registers before a pass. After the last pass they are laid out as they were before it.
  template <int Pass>
  struct Slots {
    static constexpr int count = Plan::passes.slots(Pass);
    static constexpr int radix = Plan::passes.radices[Pass];
    static constexpr int butterflies = Plan::passes.butterflies(Pass);
    static constexpr int spacing = Plan::passes.spacing(Pass);
    using Values = butterfly::Points<count>;

    /// Some slots are spare, unless `threads` divides `spacing`. What they hold does no harm.
    static __device__ bool is_used(int thread, int slot) {
      const int first = slot % butterflies * threads;
      return first + threads <= spacing || first + thread < spacing;
    }
    static __device__ int point(int thread, int slot) {
      return thread + slot % butterflies * threads + slot / butterflies * spacing;
    }
  };
  using Input = Slots<0>;
  using Output = Slots<Plan::passes.count - 1>;
  using Points = typename Input::Values;
  using Bins = typename Output::Values;

  /// Every thread of the block must call it. It has a barrier before it first writes shared memory, but none after it
  /// last reads that. A thread may change seats after the first pass, so that its loads and its stores are both
  /// coalesced.
  static __device__ __forceinline__ Bins transformed(const Points& x, FftSeat first, FftSeat later,
                                                     const Complex<float>* __restrict__ roots) {
    return passes_from<0>(x, first, later, roots);
  }
  /// In place, for passes whose Points are laid out as their Bins.
  static __device__ __forceinline__ void transform(Points& x, FftSeat seat, const Complex<float>* __restrict__ roots) {
    x = transformed(x, seat, seat, roots);
  }

  /// Lays out bins as the points of another transform. Every thread of the block must call it.
  static __device__ __forceinline__ Points as_points(const Bins& y, FftSeat seat) {
    if constexpr (Input::count * threads == length && Output::count * threads == length) {
      return y;
    } else {
      __syncthreads();
#pragma unroll
      for (int slot = 0; slot < Output::count; ++slot) {
        if (Output::is_used(seat.thread, slot)) seat.shared[Output::point(seat.thread, slot)] = y[slot];
      }
      __syncthreads();
      Points x;
#pragma unroll
      for (int slot = 0; slot < Input::count; ++slot)
        x[slot] = seat.shared[Input::point(Input::is_used(seat.thread, slot) ? seat.thread : 0, slot)];
      return x;
    }
  }

 private:
  template <int Pass>
  static __device__ __forceinline__ Bins passes_from(typename Slots<Pass>::Values x, FftSeat seat, FftSeat later,
                                                     const Complex<float>* __restrict__ roots) {
    using Now = Slots<Pass>;
    constexpr int done = Plan::passes.done(Pass);
#pragma unroll
    for (int b = 0; b < Now::butterflies; ++b) {
      butterfly::Points<Now::radix> y;
#pragma unroll
      for (int r = 0; r < Now::radix; ++r) y[r] = x[b + r * Now::butterflies];
      const bool is_within = (b + 1) * threads <= done;
      const unsigned bin = is_within ? seat.thread : static_cast<unsigned>(seat.thread + b * threads) % done;
      y = butterfly::join<Now::radix, done>(y, roots + bin + (is_within ? b * threads : 0));
#pragma unroll
      for (int r = 0; r < Now::radix; ++r) x[b + r * Now::butterflies] = y[r];
    }
    if constexpr (Pass + 1 == Plan::passes.count) {
      return x;
    } else {
      return passes_from<Pass + 1>(exchanged<Pass>(x, seat, later), later, later, roots);
    }
  }

  template <int Pass>
  static __device__ __forceinline__ auto exchanged(const typename Slots<Pass>::Values& x, FftSeat from, FftSeat to) {
    using Now = Slots<Pass>;
    using Next = Slots<Pass + 1>;
    constexpr int done = Plan::passes.done(Pass);
    constexpr int joined = done * Now::radix;
    constexpr int padding = Plan::passes.padding(Pass);
    __syncthreads();
#pragma unroll
    for (int b = 0; b < Now::butterflies; ++b) {
      if (!Now::is_used(from.thread, b)) continue;
      const auto place = [](unsigned index) { return index / done * (joined + padding) + index % done; };
      Complex<float>* const first = threads % done == 0 ? from.shared + place(from.thread) + place(b * threads)
                                                        : from.shared + place(from.thread + b * threads);
#pragma unroll
      for (int r = 0; r < Now::radix; ++r) first[r * done] = x[b + r * Now::butterflies];
    }
    __syncthreads();
    typename Next::Values y;
#pragma unroll
    for (int b = 0; b < Next::butterflies; ++b) {
      const auto place = [](unsigned index) { return index + index / joined * padding; };
      const int thread = Next::is_used(to.thread, b) ? to.thread : 0;
      const Complex<float>* const first = threads % joined == 0 ? to.shared + place(thread) + place(b * threads)
                                                                : to.shared + place(thread + b * threads);
#pragma unroll
      for (int r = 0; r < Next::radix; ++r) y[b + r * Next::butterflies] = first[place(r * Next::spacing)];
    }
    return y;
  }
};

template <int Length, int Slots>
struct PowerOfTwoPlan {
  static constexpr FftPasses passes = FftPasses::power_of_two(Length, Slots);
};

/// Each of Length / Slots threads has Slots points, which is 2, 4, 8, 16 or 32. With 32, a length of 512, 1024, 8192 or
/// 16384 takes one pass fewer than with 16, but needs about 128 registers.
template <int Length, int Slots = 16>
using PowerOfTwoFft = RegisterFft<PowerOfTwoPlan<Length, Slots>>;

}  // namespace millrace
