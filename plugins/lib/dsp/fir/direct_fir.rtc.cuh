// FIR filtering on the GPU by direct sums.
#pragma once

#include "lib/dsp/fir/fir_access.rtc.cuh"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// Each block of threads loads a tile of the input into shared memory, so that Load is applied about once to a value.
/// A thread then keeps a run of sums in registers, and each value that it reads goes into all of them.
template <class Load, class Store, class Tap, FirShape Filter, DirectTile Tile>
struct TiledFir {
  using Job = FirBlock;
  static constexpr int threads = Tile.threads;
  static constexpr int min_blocks = 512 / threads;

  static __device__ void run(const Job& block) {
    constexpr auto across = static_cast<unsigned>(divide_up(Filter.elements, Tile.elements));
    const std::int64_t step = std::int64_t{blockIdx.x / across} * layout.steps;
    const std::int64_t element = std::int64_t{blockIdx.x % across} * Tile.elements;
    T* const inputs = shared_memory<T>();
    T* const sums = inputs + layout.input_values;
#pragma unroll 1
    for (int phase = 0; phase < layout.used_phases; phase += Tile.phases) {
      load_tile(block, step, element, phase, inputs);
      __syncthreads();
#pragma unroll 1
      for (int item = threadIdx.x; item < Tile.elements * Tile.runs * Tile.slices * Filter.produce; item += threads)
        sum_run(block, item, phase, inputs, sums);
      __syncthreads();
    }
    store_tile(block, step, element, sums);
  }

 private:
  using Access = FirAccess<Load, Store, Tap, Filter>;
  using T = typename Access::T;
  using Run = std::array<T, Tile.run>;
  static constexpr DirectLayout layout{Filter, Tile};
  static constexpr int piece_pitch = layout.used_phases * Filter.produce;

  struct alignas(layout.packed * sizeof(Tap)) Piece {
    std::array<Tap, layout.packed> taps;
  };

  // A thread loads one column, so that its addresses differ by constants, and has a batch of loads in flight.
  static constexpr int columns = Tile.phases * Tile.elements;
  static constexpr int rows_at_once = std::max(threads / columns, 1);
  static constexpr int passes = divide_up(layout.rows, rows_at_once);
  static constexpr int most_in_flight = sizeof(typename Load::In) > 8 ? 12 : 24;
  static constexpr int batches = divide_up(passes, most_in_flight);
  static constexpr int batch = divide_up(passes, batches);

  static __device__ void load_tile(const Job& block, std::int64_t step, std::int64_t element, int phase, T* inputs) {
    constexpr int frames = batches * batch * rows_at_once * Filter.consume;
    const std::int64_t origin = step * Filter.consume;
    const auto present = Access::present(block, origin, frames);
    if (present.count == frames) {
      load_columns(block, origin, element, phase, inputs, [](int) { return true; });
    } else {
      load_columns(block, origin, element, phase, inputs, [&](int frame) { return present.has(frame); });
    }
  }

  template <class IsPresent>
  static __device__ void load_columns(const Job& block, std::int64_t origin, std::int64_t first_element,
                                      int first_phase, T* inputs, IsPresent is_present) {
    constexpr int hop = rows_at_once * Filter.consume;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < rows_at_once * columns; i += threads) {
      const int phase = first_phase + static_cast<int>(i % columns / Tile.elements);
      const std::int64_t element = first_element + i % Tile.elements;
      if (element >= Filter.elements || phase >= Filter.consume) continue;
#pragma unroll 1
      for (int pass = 0; pass < passes; pass += batch) {
        const int row = static_cast<int>(i / columns) + pass * rows_at_once;
        const int frame = row * Filter.consume + phase;
        const auto* const from = Access::address(block, origin + frame, element);
        T* const to = inputs + row * layout.row_pitch + i % columns;
        std::array<typename Load::In, batch> stored{};
#pragma unroll
        for (int k = 0; k < batch; ++k) {
          if (is_present(frame + k * hop)) stored[k] = from[k * hop * Filter.elements];
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) {
          const bool is_always_inside = ((batches - 1) * batch + k + 1) * rows_at_once <= layout.rows;
          if (!is_always_inside && row + k * rows_at_once >= layout.rows) break;
          to[k * rows_at_once * layout.row_pitch] =
              is_present(frame + k * hop) ? Load::apply(stored[k], origin + frame + k * hop, element, block.load) : T{};
        }
      }
    }
  }

  /// Adds `Count` taps down a column, and one more if `has_extra`.
  template <int Count>
  static __device__ __forceinline__ void add_taps(Run& run, const T* column, const Piece* pieces, bool has_extra) {
    std::array<Piece, Count / layout.packed + 1> loaded;
#pragma unroll
    for (int i = 0; i < Count / layout.packed + 1; ++i) loaded[i] = pieces[i * piece_pitch];
    std::array<T, Count + Tile.run> x;
#pragma unroll
    for (int i = 0; i < Tile.run - 1; ++i) x[i] = column[i * layout.row_pitch];
#pragma unroll
    for (int q = 0; q <= Count; ++q) {
      if (q == Count && !has_extra) break;
      x[q + Tile.run - 1] = column[(q + Tile.run - 1) * layout.row_pitch];
#pragma unroll
      for (int i = 0; i < Tile.run; ++i)
        run[i] = add_product(run[i], x[q + i], loaded[q / layout.packed].taps[q % layout.packed]);
    }
  }

  static __device__ void sum_run(const Job& block, int item, int first_phase, const T* inputs, T* sums) {
    constexpr FirShape filter = Filter;
    constexpr int unrolled_taps = sizeof(Tap) > 4 ? 16 : 32;
    constexpr bool are_phases_equal = Filter.taps % (std::int64_t{Filter.up} * Filter.consume) == 0;
    const int element = item % Tile.elements;
    const int step = item / Tile.elements % Tile.runs * Tile.run;
    const int slice = item / (Tile.elements * Tile.runs) % Tile.slices;
    const int branch = Filter.produce > 1 ? item / (Tile.elements * Tile.runs * Tile.slices) : 0;
    const int length = filter.span() - filter.padding(branch);
    const int start = filter.offset(branch) + filter.padding(branch);
    const int own_phases = std::min(length, filter.consume);
    Run run{};
    // Phases are counted here from the branch's first tap.
#pragma unroll 1
    for (int phase = first_phase + slice; phase < std::min(first_phase + Tile.phases, own_phases);
         phase += Tile.slices) {
      int at = start + phase - first_phase;
      const int row = Filter.produce > 1 && at >= Filter.consume ? 1 : 0;
      at -= row * Filter.consume;
      const T* column = inputs + (step + row) * layout.row_pitch + at * Tile.elements + element;
      const Piece* pieces = static_cast<const Piece*>(block.taps) + (phase * Filter.produce + branch);
#pragma unroll 1
      for (int i = 0; i < layout.depth / unrolled_taps; ++i) {
        add_taps<unrolled_taps>(run, column, pieces, false);
        column += unrolled_taps * layout.row_pitch;
        pieces += unrolled_taps / layout.packed * piece_pitch;
      }
      add_taps<layout.depth % unrolled_taps>(run, column, pieces,
                                             !are_phases_equal && phase + layout.depth * Filter.consume < length);
    }
    T* const to = sums + slice * layout.slice_pitch + step * layout.step_pitch + branch * Tile.elements + element;
#pragma unroll
    for (int i = 0; i < Tile.run; ++i)
      to[i * layout.step_pitch] = first_phase == 0 ? run[i] : to[i * layout.step_pitch] + run[i];
  }

  static __device__ void store_tile(const Job& block, std::int64_t step, std::int64_t first_element, const T* sums) {
    constexpr int frames_at_once = threads / Tile.elements;
    const std::int64_t first = step * Filter.produce;
    const auto frames =
        static_cast<int>(std::min<std::int64_t>(block.out_frames - first, layout.steps * Filter.produce));
    const int element = static_cast<int>(threadIdx.x % Tile.elements);
    if (first_element + element >= Filter.elements || threadIdx.x >= frames_at_once * Tile.elements) return;
#pragma unroll 4
    for (int frame = static_cast<int>(threadIdx.x / Tile.elements); frame < frames; frame += frames_at_once) {
      const T* const from =
          sums + frame / Filter.produce * layout.step_pitch + frame % Filter.produce * Tile.elements + element;
      T result = from[0];
#pragma unroll 8
      for (int slice = 1; slice < Tile.slices; ++slice) result = result + from[slice * layout.slice_pitch];
      Access::write(block, first + frame, first_element + element, result);
    }
  }
};

/// For filters of which no tile fits in shared memory. `Lanes` neighbouring threads share each result's taps.
template <class Load, class Store, class Tap, FirShape Filter, int Lanes>
struct UntiledFir {
  using Job = FirBlock;
  static constexpr int threads = 256;
  static constexpr int min_blocks = 2;

  static __device__ void run(const Job& block) {
    using Access = FirAccess<Load, Store, Tap, Filter>;
    constexpr FirShape filter = Filter;
    const std::int64_t i = (std::int64_t{blockIdx.x} * threads + threadIdx.x) / Lanes;
    const std::int64_t frame = i / filter.elements;
    const std::int64_t element = i % filter.elements;
    const bool is_wanted = frame < block.out_frames;
    const auto branch = static_cast<int>(frame % filter.produce);
    const std::int64_t window = frame / filter.produce * filter.consume + filter.offset(branch);
    const auto result = Access::template sum<Lanes>(block, branch, window, element, 0, is_wanted ? filter.span() : 0);
    if (is_wanted && threadIdx.x % Lanes == 0) Access::write(block, frame, element, result);
  }
};

}  // namespace millrace
