// Sums of the products of floats, in the precision of the stream. The corner turn is part of the load.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/correlate/float_tiling.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// While a block works on a few frames in shared memory, the next few are on their way to its registers.
template <class Load, std::int64_t Outer, int Inputs, std::int64_t Inner, bool IsTriangle>
struct SumFloatProducts {
  using Job = FloatProductsJob;
  using T = typename Load::Out;
  using Real = RealOf<T>;

  static constexpr FloatTiling tiling() { return {Inputs, sizeof(T)}; }
  static constexpr int threads = tiling().threads();
  /// Doubles need more registers, and so do small blocks, whose threads each load several inputs.
  static constexpr int min_blocks = (sizeof(Real) == 8 ? 256 : threads <= 128 ? 384 : 512) / threads;
  static constexpr int tile = tiling().tile();
  static constexpr int side = tiling().cell_side();
  static constexpr int slots = tiling().slots();
  static constexpr int frames = tiling().frames();
  static constexpr int loads = tiling().loads();
  static constexpr int samples = tiling().samples();
  static constexpr int panel_inputs = tiling().panel_inputs();
  static constexpr std::int64_t elements = Outer * Inputs * Inner;
  static constexpr auto matrices = static_cast<unsigned>(Outer * Inner);

  /// As many inputs as one instruction reads from shared memory.
  static constexpr int width = std::min<int>(tile, 16 / sizeof(T));
  struct alignas(width * sizeof(T)) Vector {
    std::array<T, width> of;
  };
  using Sums = std::array<T, tile * tile>;

  /// Where a sample lies in a frame of shared memory. `row` counts through both panels. The vectors that a warp reads
  /// at once are neighbours.
  static __device__ int place_of(int slot, int row) {
    const int cell = row / (tile * side);
    return (((cell * (tile / width) + row % tile / width) * slots + slot) * side + row / tile % side) * width +
           row % width;
  }

  /// One input of one slot, which a thread brings into shared memory.
  struct Source {
    std::int64_t frame = 0;  ///< The next.
    std::int64_t element = 0;
    int left = 0;    ///< Its frames that are still to come.
    int place = -1;  ///< In shared memory.
    std::array<typename Load::In, frames> stored;

    __device__ void fetch(const Job& job) {
      const auto* const in = static_cast<const typename Load::In*>(job.in) + frame * elements + element;
#pragma unroll
      for (int i = 0; i < frames; ++i) {
        if (i < left) stored[i] = in[i * elements];
      }
    }

    /// Both factors are made smaller, so that a sum overflows only if a product does.
    __device__ void put(const Job& job, T* buffer) {
      static_assert(FloatTiling::inner_terms <= 8 * 8);
      if (place < 0) return;
      const auto scaled = [&](int i) { return Load::apply(stored[i], frame + i, element, job.load) * Real{0.125}; };
      if (left >= frames) {
#pragma unroll
        for (int i = 0; i < frames; ++i) buffer[i * samples + place] = scaled(i);
      } else {
#pragma unroll
        for (int i = 0; i < frames; ++i) buffer[i * samples + place] = i < left ? scaled(i) : T{};
      }
      if (job.filter.shares != nullptr) {
#pragma unroll 1
        for (int i = 0; i < frames && i < left; ++i) {
          if (!job.filter.takes(frame + i, element)) buffer[i * samples + place] = T{};
        }
      }
      frame += frames;
      left -= frames;
    }
  };

  static __device__ Source source_at(const Job& job, int index, unsigned first_slot, int top, int left) {
    // Neighbouring threads read neighbouring samples.
    constexpr int together = Inner >= 3 ? 4 : Inner;
    constexpr int rows = samples / slots;
    const int row = index / together % rows;
    const int slot = index / together / rows * together + index % together;
    const int input = row < panel_inputs ? top + row : left + row - panel_inputs;
    Source source;
    if (index >= samples || (row >= panel_inputs && top == left)) return source;
    source.place = place_of(slot, row);
    const unsigned at = first_slot + slot;
    if (input >= Inputs || at >= job.slots) return source;
    const unsigned run = at / matrices / job.pieces;
    source.frame = job.runs.begin(run) + std::int64_t{at / matrices % job.pieces} * job.piece_frames;
    source.element = (at % matrices / Inner * Inputs + input) * Inner + at % matrices % Inner;
    source.left = static_cast<int>(std::clamp<std::int64_t>(job.runs.end(run) - source.frame, 0, job.piece_frames));
    return source;
  }

  /// Of entry `index` of a lower triangle.
  static __device__ int2 row_and_column(int index) {
    int row = 0;
    while (index > row) index -= ++row;
    return {row, index};
  }

  static __device__ void run(const Job& job) {
    const auto thread = static_cast<int>(threadIdx.x);
    const unsigned first_slot = blockIdx.x / tiling().panel_pairs() * slots;
    const int2 panels = row_and_column(static_cast<int>(blockIdx.x % tiling().panel_pairs()));
    const int top = panels.x * panel_inputs;
    const int left = panels.y * panel_inputs;
    std::array<Source, loads> sources;
#pragma unroll
    for (int i = 0; i < loads; ++i) sources[i] = source_at(job, i * threads + thread, first_slot, top, left);

    const int slot = thread / (side * side) % slots;
    const int index = thread / (side * side * slots);
    const int2 cell =
        top == left ? row_and_column(index) : int2{index / tiling().panel_cells(), index % tiling().panel_cells()};
    const int row = (cell.x * side + thread / side % side) * tile;
    const int column = (cell.y * side + thread % side) * tile;
    const bool has_tile = row < panel_inputs && top + row < Inputs && first_slot + slot < job.slots;
    const int a = place_of(slot, row);
    const int b = place_of(slot, top == left ? column : panel_inputs + column);

    Sums totals{};
    Sums sums{};
    const auto flush = [&] {
#pragma unroll
      for (int i = 0; i < tile * tile; ++i) {
        totals[i] = totals[i] + sums[i] * Real{64 * job.weight};
        sums[i] = T{};
      }
    };
#pragma unroll
    for (int i = 0; i < loads; ++i) sources[i].fetch(job);
    for (unsigned step = 0;; ++step) {
      T* const buffer = shared_memory<T>() + step % 2 * frames * samples;
      bool has_frames = false;
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        has_frames = has_frames || sources[i].left > 0;
        sources[i].put(job, buffer);
        sources[i].fetch(job);
      }
      if (__syncthreads_or(has_frames) == 0) break;
      if (!has_tile) continue;
#pragma unroll
      for (int i = 0; i < frames; ++i) add_frame(buffer + i * samples + a, buffer + i * samples + b, sums);
      if ((step + 1) % (FloatTiling::inner_terms / frames) == 0) flush();
    }
    flush();
    if (has_tile) store(job, first_slot + slot, top + row, left + column, totals);
  }

  static __device__ void add_frame(const T* rows, const T* columns, Sums& sums) {
    std::array<Vector, tile / width> a;
    std::array<Vector, tile / width> b;
#pragma unroll
    for (int i = 0; i < tile / width; ++i) {
      a[i] = reinterpret_cast<const Vector*>(rows)[i * slots * side];
      b[i] = reinterpret_cast<const Vector*>(columns)[i * slots * side];
    }
#pragma unroll
    for (int i = 0; i < tile * tile; ++i) {
      const T x = a[i / tile / width].of[i / tile % width];
      const T y = b[i % tile / width].of[i % width];
      if constexpr (is_complex<T>) {
        sums[i] = {std::fma(x.im, y.im, std::fma(x.re, y.re, sums[i].re)),
                   std::fma(-x.re, y.im, std::fma(x.im, y.re, sums[i].im))};
      } else {
        sums[i] = std::fma(x, y, sums[i]);
      }
    }
  }

  /// Writes what lies on and below the diagonal, and its mirror image. A triangle has only the image.
  static __device__ void store(const Job& job, unsigned slot, int top, int left, const Sums& totals) {
    constexpr CorrelatorShape shape{Outer, Inputs, Inner, IsTriangle};
    T* const to = static_cast<T*>(job.sums) + slot / Inner * shape.pairs() * Inner + slot % Inner;
#pragma unroll
    for (int pair = 0; pair < tile * tile; ++pair) {
      const std::int64_t i = top + pair / tile;
      const std::int64_t j = left + pair % tile;
      if (i >= Inputs || j > i) continue;
      T sum = totals[pair] * static_cast<Real>(job.gain);
      if constexpr (is_complex<T>) sum.im = i == j ? 0 : sum.im;
      if (!IsTriangle || j == i) to[shape.pair(i, j) * Inner] = sum;
      if (j < i) to[shape.pair(j, i) * Inner] = conjugate(sum);
    }
  }
};

}  // namespace millrace
