// One trip of a transform through memory: load, window, transform, and store.
#pragma once

#include "lib/dsp/fft/fft_rows.rtc.cuh"
#include "lib/dsp/fft/register_fft.rtc.cuh"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// `Plan` has the constants `passes`, `tile`, `in` and `out`. Unless Middle is void, it is the fragments that the bins
/// pass through before they are transformed back.
template <class Load, class Middle, class Store, class Plan>
struct FftSweep {
  using Job = FftJob;
  using Fft = RegisterFft<Plan>;
  using Point = Complex<float>;
  using OutputRow = FftOutputRow<Store, Plan>;

  static constexpr FftTile tile = Plan::tile;
  static constexpr int threads = tile.rows * Fft::threads;
  static constexpr int min_blocks = tile.min_blocks;
  static constexpr std::int64_t rows_per_step = Plan::in.rows_per_step;
  static constexpr int samples_per_point = tile.is_packed ? 2 : 1;
  /// Real samples give one bin more than they fill points. Thread 0 has it, in a slot after the others.
  static constexpr int slots = Fft::Output::count + (tile.is_packed ? 1 : 0);
  using Bins = butterfly::Points<slots>;

  struct Seat : FftSeat {
    std::int64_t step;
    std::int64_t row;  ///< Within the step.
  };

  template <int Group>
  static __device__ Seat seat_in_groups_of() {
    const unsigned row = tile.rows == 1 ? 0 : threadIdx.x / (Group * Fft::threads) * Group + threadIdx.x % Group;
    const std::uint64_t index = std::uint64_t{blockIdx.x} * tile.rows + row;
    return {{static_cast<int>(threadIdx.x / Group % Fft::threads), shared_memory<Point>() + row * tile.pitch},
            static_cast<std::int64_t>(index / rows_per_step),
            static_cast<std::int64_t>(index % rows_per_step)};
  }

  static __device__ int offset_of(int slot) {
    return slot < Fft::Output::count ? Fft::Output::point(0, slot) : Fft::length;
  }
  static __device__ bool is_used(int thread, int slot) {
    return slot < Fft::Output::count ? Fft::Output::is_used(thread, slot) : thread == 0;
  }

  /// The compiler would load the roots once for all of a thread's transforms, even if other values must spill for that.
  /// This makes it load them for each, since it cannot know that no step is negative.
  static __device__ const Point* roots_for(const Job& job, std::int64_t step, int transform) {
    return job.roots + (tile.keeps_roots || step >= 0 ? 0 : transform);
  }

  template <bool IsWhole, class Chain>
  static __device__ __forceinline__ typename Fft::Points loaded(const FftInputRow<Chain, Plan>& row, int thread,
                                                                std::int64_t step) {
    typename Fft::Points x{};
#pragma unroll
    for (int slot = 0; slot < Fft::Input::count; ++slot) {
      if (!Fft::Input::is_used(thread, slot)) continue;
      const int later = samples_per_point * Fft::Input::point(0, slot);
      x[slot] = recast<Point>(row.template at<IsWhole>(step, later));
      if constexpr (tile.is_packed) x[slot].im = row.template at<IsWhole>(step, later + 1);
    }
    return x;
  }

  /// Turns the transform z of packed samples into theirs. Bin k needs z[k] and z[length - k].
  static __device__ __forceinline__ void unpack(const Job& job, const FftSeat& seat, Bins& z) {
    __syncthreads();
#pragma unroll
    for (int slot = 0; slot < Fft::Output::count; ++slot) {
      if (is_used(seat.thread, slot)) seat.shared[seat.thread + offset_of(slot)] = z[slot];
    }
    if (seat.thread == 0) seat.shared[Fft::length] = z[0];
    __syncthreads();
    z[slots - 1] = {z[0].re - z[0].im, 0};
#pragma unroll
    for (int slot = 0; slot < Fft::Output::count; ++slot) {
      if (!is_used(seat.thread, slot)) continue;
      const Point mirror = conjugate(seat.shared[Fft::length - seat.thread - offset_of(slot)]);
      const Point root = (job.unpacking_roots + seat.thread)[offset_of(slot)];
      z[slot] = butterfly::twiddled_pair(mirror, butterfly::minus(z[slot], mirror), root)[0];
    }
  }

  /// The roots between two sweeps would make a table as large as the transform, so each is the product of two: one for
  /// the thread and one for the slot.
  static __device__ __forceinline__ void twiddle(const Job& job, const Seat& seat, Bins& z) {
    const Point* const roots = job.sweep_roots + seat.row / Plan::in.inner % Plan::in.spread;
    const Point first = roots[seat.thread * Plan::in.spread];
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      z[slot] = z[slot] * (first * roots[(Fft::threads + slot) * Plan::in.spread]);
  }

  template <class Chain>
  static __device__ __forceinline__ void conjugate_through(const Job& job, const Seat& seat, std::int64_t step,
                                                           Bins& z) {
    const OutputRow row(job, seat.row, seat.thread);
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      if (is_used(seat.thread, slot))
        z[slot] = conjugate(Chain::apply(z[slot], step, row.element(offset_of(slot)), job.store));
    }
  }

  /// The inverse transform, but for its last conjugation and its scale, which the output row applies.
  static __device__ __forceinline__ void transform_back(const Job& job, const Seat& seat, std::int64_t step, Bins& z) {
    is_gapless<Middle>(job) ? conjugate_through<typename Middle::Gapless>(job, seat, step, z)
                            : conjugate_through<Middle>(job, seat, step, z);
    z = Fft::transformed(Fft::as_points(z, seat), seat, seat, roots_for(job, step, 2));
  }

  /// Transforms the rows of all threads' steps.
  static __device__ __forceinline__ Bins spectrum(const Job& job, const Seat& from, const Seat& to, std::int64_t step) {
    const FftInputRow<typename Load::Gapless, Plan> usual(job, from.row, samples_per_point * from.thread);
    const FftInputRow<Load, Plan> careful(job, from.row, samples_per_point * from.thread);
    const auto x = is_gapless<Load>(job) && usual.is_whole(step) ? loaded<true>(usual, from.thread, step)
                                                                 : loaded<false>(careful, from.thread, step);
    const auto y = Fft::transformed(x, from, to, roots_for(job, step, 1));
    Bins z;
#pragma unroll
    for (int slot = 0; slot < Fft::Output::count; ++slot) z[slot] = y[slot];
    if constexpr (tile.is_packed) unpack(job, to, z);
    if constexpr (tile.is_twiddled) twiddle(job, to, z);
    if constexpr (!std::is_same_v<Middle, void>) transform_back(job, to, step, z);
    return z;
  }

  static __device__ void run(const Job& job) {
    const Seat from = seat_in_groups_of<tile.load_group>();
    const Seat to = seat_in_groups_of<tile.store_group>();
    // Spare rows meet the others at the barriers, so they transform the last step again.
    const Bins z = spectrum(job, from, to, std::min(from.step, job.steps - 1));
    if (to.step >= job.out_frames) return;
    const OutputRow row(job, to.row, to.thread);
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const int later = offset_of(slot);
      if (is_used(to.thread, slot) && row.has(later)) row.write(to.step, later, row.result(to.step, later, z[slot]));
    }
  }
};

}  // namespace millrace
