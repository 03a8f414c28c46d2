// Exact sums of the products of packed samples, on the tensor cores.
#pragma once

#include "lib/dsp/correlate/packed_samples.hpp"
#include "lib/dsp/correlate/panel_mma.rtc.cuh"
#include "lib/dsp/correlate/stage_ring.rtc.cuh"

namespace millrace {

/// A block sums one tile over one piece of a run. A panel is one byte of its rows or columns, high or low, and each
/// four warps take one panel of the rows.
template <std::int64_t Matrices, int Inputs, int Parts, int Bytes, int Stages>
struct SumByteProducts {
  using Job = ByteProductsJob;
  static constexpr int threads = 128 * Bytes, min_blocks = 1;

  static constexpr ProductTiling tiling() { return {{Matrices, Inputs, Parts, Bytes}}; }
  static constexpr int groups = tiling().packed.groups();
  static constexpr int group_bytes = tiling().packed.group_bytes();
  static constexpr int chunk_bytes = tiling().packed.chunk_bytes();
  static constexpr int tile_groups = ProductTiling::tile_groups;
  static constexpr int panel_offset = Parts * PackedShape::plane_bytes;
  /// A buffer is not free while products that read it are still running.
  static constexpr int ahead = Stages - (are_panel_products_async ? 2 : 1);
  using Ring = StageRing<threads, Stages, tiling().stage_bytes(), ahead>;

  /// Of a * conj(b). The two terms of the imaginary part are kept apart, since the tensor cores cannot subtract, and
  /// -128 has no negative.
  struct ComplexSums {
    PanelSums real, plus, minus;
  };
  using Sums = std::array<ComplexSums, Bytes>;  ///< By the panel of the columns.

  struct Tile {
    std::int64_t matrix;  ///< The first of its stack.
    int groups;           ///< In the stack.
    int top, left;        ///< Its first groups.
  };

  static __device__ Tile tile_at(unsigned index) {
    constexpr auto stack_tiles = static_cast<unsigned>(tiling().stack_tiles());
    constexpr std::int64_t stack_matrices = tiling().stack_matrices();
    const std::int64_t matrix = index / stack_tiles * stack_matrices;
    int row = 0;
    auto column = static_cast<int>(index % stack_tiles);
    while (column > row) column -= ++row;
    return {matrix, static_cast<int>(std::min(stack_matrices, Matrices - matrix)) * groups, row * tile_groups,
            column * tile_groups};
  }

  static __device__ void run(const Job& job) {
    constexpr auto tiles = static_cast<unsigned>(tiling().tiles());
    const Tile tile = tile_at(blockIdx.x % tiles);
    const unsigned piece = blockIdx.x / tiles;
    const unsigned run = piece / job.pieces;
    const std::int64_t first = job.slabs.length(run) * (piece % job.pieces) / job.pieces;
    const std::int64_t end = job.slabs.length(run) * (piece % job.pieces + 1) / job.pieces;
    const unsigned char* const from =
        job.packed + (job.slabs.begin(run) + first) * tiling().packed.slab_bytes() + tile.matrix * groups * group_bytes;
    // The shuffle shows the compiler that a warp's threads all have the same.
    const int panel = Bytes == 1 ? 0 : __shfl_sync(~0U, static_cast<int>(threadIdx.x / 128), 0);

    Sums sums{};
    Ring::start();
    sum_slabs(tile, panel, from, static_cast<unsigned>(end - first), sums);
    store(tile, panel, sums, job.sums + piece * tiling().packed.piece_sums());
  }

  static __device__ void sum_slabs(const Tile& tile, int panel, const unsigned char* from, unsigned slabs, Sums& sums) {
    const int to_columns = tile.top == tile.left ? 0 : tiling().side_bytes();
    const auto fill = [&](unsigned step) {
      if (step < slabs) {
        const unsigned char* const slab = from + step * tiling().packed.slab_bytes();
        Ring::copy(step, 0, slab + tile.top * group_bytes,
                   std::min(+tile_groups, tile.groups - tile.top) * group_bytes);
        if (to_columns != 0) Ring::copy(step, to_columns, slab + tile.left * group_bytes, tiling().side_bytes());
      }
      Ring::end_copies(step);
    };

    for (unsigned step = 0; step < ahead; ++step) fill(step);
    pin(sums);
    for (unsigned step = 0; step < slabs; ++step) {
      Ring::wait(step);
      const unsigned char* const a = Ring::buffer(step) + panel * panel_offset;
      const unsigned char* const b = Ring::buffer(step) + to_columns;
      panel == 0 ? add_slab<true>(a, b, sums) : add_slab<false>(a, b, sums);
      fill(step + ahead);
      wait_for_panel_products<1>();
    }
    wait_for_panel_products<0>();
    pin(sums);
  }

  template <bool SignedA>
  static __device__ void add_slab(const unsigned char* a, const unsigned char* b, Sums& sums) {
    begin_panel_products();
    unrolled<PackedShape::slab_chunks / 2 * Bytes>([&](auto index) {
      constexpr int column = index % Bytes;
      constexpr int chunk = index / Bytes * 2;
      const auto add = [&](PanelSums& to, int part_of_a, int part_of_b) {
        add_panel_product<SignedA, column == 0, group_bytes, chunk_bytes>(
            to, {a, chunk * chunk_bytes + part_of_a * PackedShape::plane_bytes},
            {b, column * panel_offset + chunk * chunk_bytes + part_of_b * PackedShape::plane_bytes});
      };
      add(sums[column].real, 0, 0);
      if constexpr (Parts == 2) {
        add(sums[column].plus, 1, 0);
        add(sums[column].minus, 0, 1);
        add(sums[column].real, 1, 1);
      }
    });
    end_panel_products();
  }

  static __device__ void pin(Sums& sums) {
#pragma unroll
    for (int column = 0; column < Bytes; ++column) {
      pin_sums(sums[column].real);
      if constexpr (Parts == 2) {
        pin_sums(sums[column].plus);
        pin_sums(sums[column].minus);
      }
    }
  }

  /// A warp writes a cell in one go, since its lanes hold that in order.
  static __device__ void store(const Tile& tile, int panel, const Sums& sums, int* piece) {
    constexpr PackedShape packed = tiling().packed;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = tile.top + static_cast<int>(threadIdx.x / 32 % 4 * 2) + half;
      if (row >= tile.groups) continue;
      const int first = row / groups * groups;
      int* const cells =
          piece + threadIdx.x % 32 * 2 * Parts + panel * Bytes * 64 * Parts +
          ((tile.matrix + row / groups) * packed.cells() + PackedShape::cell_at(row - first, 0)) * packed.cell_sums();
      const auto even = [half](const MmaSums& of) { return half == 0 ? of.upper_even : of.lower_even; };
      const auto odd = [half](const MmaSums& of) { return half == 0 ? of.upper_odd : of.lower_odd; };
#pragma unroll
      for (int i = 0; i < 8 * Bytes; ++i) {
        const int column = tile.left + i % 8;
        if (column < first || column > row) continue;
        int* const to = cells + (column - first) * packed.cell_sums() + i / 8 * 64 * Parts;
        const MmaSums& real = sums[i / 8].real[i % 8];
        const MmaSums& plus = sums[i / 8].plus[i % 8];
        const MmaSums& minus = sums[i / 8].minus[i % 8];
        if constexpr (Parts == 2) {
          *reinterpret_cast<int4*>(to) = {even(real), even(plus) - even(minus), odd(real), odd(plus) - odd(minus)};
        } else {
          *reinterpret_cast<int2*>(to) = {even(real), odd(real)};
        }
      }
    }
  }
};

}  // namespace millrace
