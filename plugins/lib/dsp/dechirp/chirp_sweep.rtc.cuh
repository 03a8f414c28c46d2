// One trip of dechirp's segments through memory. A transform is split into two or three lengths, and each works in
// place. The bins stay in the order that this leaves, since the way back undoes it.
#pragma once

#include "lib/dsp/dechirp/chirp_job.hpp"
#include "lib/dsp/fft/fft_sweep.rtc.cuh"

namespace millrace {

/// Sees a segment as [outer][length][inner], by `Plan::in`, and transforms along the middle. FirstLength is that of the
/// outermost sweep. The way back is a forward transform too, between two conjugations.
template <class Load, class Plan, ChirpSegments Segments, ChirpLeg Leg, std::int64_t FirstLength>
struct ChirpSweep {
  using Job = ChirpJob;
  using Tiles = FftSweep<Load, void, Load, Plan>;
  using Fft = RegisterFft<Plan>;
  using Point = Complex<float>;

  static constexpr int threads = Tiles::threads;
  static constexpr int min_blocks = Tiles::min_blocks;
  static constexpr int group = Plan::tile.load_group;
  static constexpr std::int64_t points = Segments.points, hop = Segments.hop, lead = Segments.lead;
  static constexpr std::int64_t elements = Segments.elements;
  static constexpr std::int64_t inner = Plan::in.inner;
  static constexpr std::int64_t spread = inner / elements;  ///< The points of a segment between two of a row.
  static constexpr std::int64_t outers = points / (Fft::length * spread);

  struct Row {
    int thread;
    std::int64_t step;  ///< Of the stretch.
    std::int64_t outer, first, element;

    /// These are of the thread's own first point.
    __device__ std::int64_t point() const { return (outer * Fft::length + thread) * spread + first; }
    __device__ Point* in_scratch(const Job& job) const {
      return job.scratch + ((step * points + point()) * elements + element);
    }
    __device__ std::int64_t window(const Job& job) const { return (job.stretch.first_step + step) * hop; }
  };

  template <class Slots, class Body>
  static __device__ __forceinline__ void for_each_slot(const Row& row, Body body) {
#pragma unroll
    for (int slot = 0; slot < Slots::count; ++slot) {
      if (Slots::is_used(row.thread, slot)) body(slot, Slots::point(0, slot));
    }
  }

  template <bool IsWhole, class Chain>
  static __device__ __forceinline__ void read_samples(const Job& job, const Row& row, typename Fft::Points& x) {
    const std::int64_t first = row.window(job) + row.point();
    const auto* const from = static_cast<const typename Chain::In*>(job.in) + (first * elements + row.element);
    for_each_slot<typename Fft::Input>(row, [&](int slot, int later) {
      const std::int64_t frame = first + later * spread;
      if (IsWhole || (frame >= job.stretch.in_first && frame < job.stretch.in_end))
        x[slot] = Chain::apply(from[later * inner], frame, row.element, job.load);
    });
  }

  static __device__ __forceinline__ void write_results(const Job& job, const Row& row, const typename Fft::Bins& y) {
    const std::int64_t kept = row.window(job);
    const std::int64_t first = kept + row.point() - lead;
    const std::int64_t from = std::max(kept, job.stretch.out_first);
    const std::int64_t end = std::min(kept + std::int64_t{hop}, job.stretch.out_end);
    Point* const to = job.out + (first * elements + row.element);
    for_each_slot<typename Fft::Output>(row, [&](int slot, int later) {
      const std::int64_t frame = first + later * spread;
      if (frame >= from && frame < end) to[later * inner] = conjugate(y[slot]);
    });
  }

  /// The roots between this sweep and the next. Their phases are exact, in 32 bits.
  template <class Slots>
  static __device__ __forceinline__ void twiddle(const Row& row, typename Slots::Values& z) {
    const auto unit = static_cast<unsigned>(-row.first * ((std::int64_t{1} << 32) / (Fft::length * spread)));
    for_each_slot<Slots>(row, [&](int slot, int later) {
      const auto turn = static_cast<int>(unit * static_cast<unsigned>(row.thread + later));
      z[slot] = z[slot] * phasor_of_turns(static_cast<float>(turn) * 0x1p-32F);
    });
  }

  static __device__ __forceinline__ void filter(const Job& job, const Row& row, typename Fft::Bins& z) {
    constexpr std::int64_t second_length = outers / FirstLength;
    const std::int64_t bin = row.outer / second_length + row.outer % second_length * FirstLength + row.thread * outers;
    const double first = static_cast<double>(bin) / points;
    const ChannelChirp chirp(job.stretch.chirp, job.offsets[row.element]);
    for_each_slot<typename Fft::Output>(row, [&](int slot, int later) {
      z[slot] = conjugate(z[slot] * chirp.at(first + static_cast<double>(later) / Fft::length)) * (1.0F / points);
    });
  }

  static __device__ void run(const Job& job) {
    const auto seat = Tiles::template seat_in_groups_of<group>();
    const auto index = static_cast<std::uint64_t>(seat.row);
    // Spare rows meet the others at the barriers, so they transform the last step again.
    const Row row{seat.thread, std::min(seat.step, job.stretch.steps - 1), static_cast<std::int64_t>(index / inner),
                  static_cast<std::int64_t>(index % inner / elements), static_cast<std::int64_t>(index % elements)};
    Point* const own = row.in_scratch(job);

    typename Fft::Points x{};
    if constexpr (Leg == ChirpLeg::forward && outers == 1) {
      const std::int64_t window = row.window(job);
      const bool is_usual = !job.has_gaps && window >= job.stretch.in_first && window + points <= job.stretch.in_end;
      is_usual ? read_samples<true, typename Load::Gapless>(job, row, x) : read_samples<false, Load>(job, row, x);
    } else {
      for_each_slot<typename Fft::Input>(row, [&](int slot, int later) { x[slot] = own[later * inner]; });
    }
    if constexpr (Leg == ChirpLeg::back) twiddle<typename Fft::Input>(row, x);
    auto y = Fft::transformed(x, seat, seat, job.roots);
    if constexpr (Leg == ChirpLeg::forward) twiddle<typename Fft::Output>(row, y);
    if constexpr (Leg == ChirpLeg::filter) {
      filter(job, row, y);
      // The roots are loaded again, as in FftSweep::roots_for, since the filter needs their registers.
      y = Fft::transformed(Fft::as_points(y, seat), seat, seat, job.roots + (job.stretch.first_step >= 0 ? 0 : 1));
    }

    if (seat.step >= job.stretch.steps) return;
    if constexpr (Leg == ChirpLeg::back && outers == 1) {
      write_results(job, row, y);
    } else {
      for_each_slot<typename Fft::Output>(row, [&](int slot, int later) { own[later * inner] = y[slot]; });
    }
  }
};

}  // namespace millrace
