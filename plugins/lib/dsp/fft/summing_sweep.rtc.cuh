// A sweep that adds up its results over time in registers, so that they are never stored.
#pragma once

#include "lib/dsp/fft/fft_sweep.rtc.cuh"

namespace millrace {

/// A seat's `step` is here a row of the PartialSums: a part of a run, which takes every `parts`-th of the run's steps.
/// A part has at most 32 steps.
template <class Load, class Middle, class Store, class Plan>
struct SummingFftSweep : FftSweep<Load, Middle, Store, Plan> {
  using Sweep = FftSweep<Load, Middle, Store, Plan>;

  static __device__ int share_of(std::int64_t steps, const PartialSums& sums) {
    return steps > 0 ? static_cast<int>(static_cast<unsigned>(steps - 1) / static_cast<unsigned>(sums.parts)) + 1 : 0;
  }

  struct Part {
    unsigned run = 0;
    std::int64_t first = 0;
    int steps = 0;

    __device__ Part(const FftJob& job, std::int64_t index) {
      if (index >= job.out_frames) return;
      const auto parts = static_cast<unsigned>(job.sums.parts);
      run = static_cast<unsigned>(index) / parts;
      first = job.sums.runs.begin(run) + static_cast<unsigned>(index) % parts;
      steps = share_of(job.sums.runs.end(run) - first, job.sums);
    }
  };

  /// All threads of a block take as many turns as its longest part, since they meet at the barriers.
  static __device__ int turns_of_block(const FftJob& job) {
    const std::uint64_t row = std::uint64_t{blockIdx.x} * Sweep::tile.rows;
    const Part first(job, row / Sweep::rows_per_step);
    const Part last(job,
                    std::min<std::int64_t>((row + Sweep::tile.rows - 1) / Sweep::rows_per_step, job.out_frames - 1));
    return first.run == last.run ? first.steps : share_of(std::min(job.sums.runs.count, job.steps), job.sums);
  }

  /// A bit for each turn whose result counts. Asking the filter within the main loop would cost many registers.
  static __device__ unsigned taken_turns(const PartialSums& sums, const Part& part, std::int64_t element) {
    if (sums.filter.shares == nullptr) return static_cast<unsigned>((std::uint64_t{1} << part.steps) - 1);
    unsigned taken = 0;
#pragma unroll 1
    for (int turn = 0; turn < part.steps; ++turn)
      taken |= sums.filter.takes(part.first + turn * sums.parts, element) ? 1U << turn : 0;
    return taken;
  }

  static __device__ void run(const FftJob& job) {
    const auto from = Sweep::template seat_in_groups_of<Sweep::tile.load_group>();
    const auto to = Sweep::template seat_in_groups_of<Sweep::tile.store_group>();
    const typename Sweep::OutputRow row(job, to.row, to.thread);
    unsigned taken = taken_turns(job.sums, Part(job, to.step), row.first_element_of_spectrum());
    auto from_step = static_cast<int>(Part(job, from.step).first);
    auto to_step = static_cast<int>(Part(job, to.step).first);
    std::array<typename Store::Out, Sweep::slots> sums{};
#pragma unroll 1
    for (int turns = turns_of_block(job); turns > 0; --turns) {
      const auto z = Sweep::spectrum(job, from, to, std::min(from_step, static_cast<int>(job.steps) - 1));
      if ((taken & 1) != 0) {
#pragma unroll
        for (int slot = 0; slot < Sweep::slots; ++slot) {
          const int later = Sweep::offset_of(slot);
          if (Sweep::is_used(to.thread, slot) && row.has(later))
            sums[slot] = sums[slot] + row.result(to_step, later, z[slot]) * job.sums.weight;
        }
      }
      taken >>= 1;
      from_step += static_cast<int>(job.sums.parts);
      to_step += static_cast<int>(job.sums.parts);
    }
    if (to.step >= job.out_frames) return;
#pragma unroll
    for (int slot = 0; slot < Sweep::slots; ++slot) {
      const int later = Sweep::offset_of(slot);
      if (Sweep::is_used(to.thread, slot) && row.has(later)) row.write(to.step, later, sums[slot]);
    }
  }
};

}  // namespace millrace
