// Copies frames through any strided view. Each block of threads reads a tile in the input's order, turns it in shared
// memory, and writes it in the output's order, so that neighbouring threads use neighbouring addresses at both ends.
#pragma once

#include "lib/dsp/copy/copy_job.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/sample_word.rtc.cuh"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// `Layout` has the constants that CopyTiling::source defines.
template <class Load, class Store, class Layout>
struct StridedCopy {
  using Job = CopyJob;
  using In = typename Load::In;
  using Value = typename Load::Out;
  using Held = SampleWord<In>;
  using Offset = typename Layout::Offset;
  static constexpr int threads = copy_threads, min_blocks = 4;
  static constexpr int rank = Layout::rank, each = divide_up(Layout::volume, threads);

  struct Tile {
    std::int64_t in, out;             ///< Where it starts.
    Offset padding;                   ///< Where the input ends, from there.
    unsigned filled;                  ///< How many elements of each of its rows are no padding.
    std::array<unsigned, rank> rest;  ///< Its extents, which are less at the end of an axis.
  };

  /// Offsets are from the tile's start.
  struct Place {
    bool is_inside, is_padding;
    Offset in, out;
    unsigned shared;
  };

  static __device__ Tile tile_of_block(const Job& job) {
    Tile tile{Layout::offset, 0, 0, 0, {}};
    unsigned index = blockIdx.x;
    unrolled<rank>([&](auto step) {
      constexpr int which = rank - 1 - step;
      constexpr CopyAxis axis = Layout::axes[which];
      constexpr unsigned tiles = which == 0 ? ~0U : divide_up(axis.length, axis.extent);
      const std::int64_t first = std::int64_t{which == 0 ? index : index % tiles} * axis.extent;
      index /= tiles;
      tile.in += first * axis.in_stride;
      tile.out += first * axis.out_stride;
      tile.rest[which] = std::min<std::int64_t>((which == 0 ? job.frames : axis.length) - first, +axis.extent);
      if constexpr (which == rank - 1) tile.filled = std::clamp<std::int64_t>(Layout::filled - first, 0, +axis.extent);
    });
    tile.padding = std::clamp<std::int64_t>(job.in_elements - tile.in, 0, +Layout::span);
    return tile;
  }

  /// Of this thread's element number `k`, where the tile is counted in the order of the input or of the output.
  template <bool InInputOrder>
  static __device__ Place place_of(const Tile& tile, int k) {
    unsigned index = k * threads + threadIdx.x % threads;
    Place place{index < Layout::volume, false, 0, 0, 0};
    unsigned column = 0;
    unrolled<rank>([&](auto step) {
      constexpr int which = InInputOrder ? Layout::input_order[step] : rank - 1 - step;
      constexpr CopyAxis axis = Layout::axes[which];
      if constexpr (axis.extent > 1) {
        const unsigned at = index % axis.extent;
        index /= axis.extent;
        if constexpr (which == 0 || axis.length % axis.extent != 0) place.is_inside &= at < tile.rest[which];
        place.in += static_cast<Offset>(at) * static_cast<Offset>(axis.in_stride);
        place.out += static_cast<Offset>(at) * static_cast<Offset>(axis.out_stride);
        place.shared += at * axis.shared_stride;
        if constexpr (which == rank - 1) column = at;
      }
    });
    place.is_padding = Layout::filled > 0 ? column >= tile.filled : Layout::pads && place.in >= tile.padding;
    return place;
  }

  static __device__ Value loaded(const Job& job, const Tile& tile, const Place& place, Held held) {
    if (place.is_padding) return *reinterpret_cast<const Value*>(job.padding.data());
    const In stored = sample_of<In>(held);
    const std::uint64_t at = tile.in + place.in;
    return Load::apply(stored, at / Layout::in_frame, at % Layout::in_frame, job.load);
  }

  static __device__ void store(const Job& job, const Tile& tile, const Place& place, Value value) {
    const std::uint64_t at = tile.out + place.out;
    (static_cast<typename Store::Out*>(job.out) + tile.out)[place.out] =
        Store::apply(value, at / Layout::out_frame, at % Layout::out_frame, job.store);
  }

  static __device__ void run(const Job& job) {
    const Tile tile = tile_of_block(job);
    // All of a thread's loads are in flight at once.
    std::array<Held, each> held{};
#pragma unroll
    for (int k = 0; k < each; ++k) {
      const Place place = place_of<Layout::turns>(tile, k);
      if (place.is_inside && !place.is_padding) held[k] = (static_cast<const Held*>(job.in) + tile.in)[place.in];
    }
#pragma unroll
    for (int k = 0; k < each; ++k) {
      const Place place = place_of<Layout::turns>(tile, k);
      if (!place.is_inside) continue;
      if constexpr (Layout::turns) {
        shared_memory<Value>()[place.shared] = loaded(job, tile, place, held[k]);
      } else {
        store(job, tile, place, loaded(job, tile, place, held[k]));
      }
    }
    if constexpr (Layout::turns) {
      __syncthreads();
#pragma unroll
      for (int k = 0; k < each; ++k) {
        const Place place = place_of<false>(tile, k);
        if (place.is_inside) store(job, tile, place, shared_memory<Value>()[place.shared]);
      }
    }
  }
};

}  // namespace millrace
