// Exact sums of the products of packed integer samples, on the tensor cores.
//
// A warp takes one tile of the lower triangle of one matrix, through one piece of a run of frames. A tile is two panels
// by two: 32 inputs of 8 bits, or the high and low bytes of 16 inputs. Warps load their factors straight into
// registers, and share them only through the cache, so they never wait for each other.
#pragma once

#include <vector>

#include "lib/dsp/correlate/pack_samples.cuh"

namespace millrace {

struct ProductTile {
  int matrix;  ///< Counted from the first of those that are worked on together.
  int row, column;
};

struct IntegerProducts {
  static constexpr int block_warps = 4;
  /// The sum of 2 * 255 * 255 over so many frames fits in 31 bits.
  static constexpr std::int64_t max_piece_slabs = 16384 / PackedShape::slab_frames;

  PackedShape packed;
  bool are_complex = true;
  const ProductTile* tiles = nullptr;  ///< What list_tiles gives, on the GPU.

  const PackedBytes* in = nullptr;
  RowRuns runs{};
  std::int64_t pieces = 1;  ///< Of each run.
  /// One of these is set: for a row of sums of each piece, or for the mean of each run, times the gain.
  double* sums = nullptr;
  float* means = nullptr;
  double gain = 1;

  constexpr std::int64_t tiles_across() const { return (packed.panels() + 1) / 2; }
  /// Four matrices are worked on at the same time, so that their results meet in the cache and fill a sector of it.
  constexpr std::int64_t together() const { return packed.matrices() < 4 ? packed.matrices() : 4; }
  constexpr std::int64_t listed_tiles() const { return together() * tiles_across() * (tiles_across() + 1) / 2; }
  constexpr std::int64_t warps_per_piece() const {
    return (packed.matrices() + together() - 1) / together() * listed_tiles();
  }

  /// The tiles, in an order that gives the warps of a block few different panels to load.
  std::vector<ProductTile> list_tiles() const {
    constexpr int band = 2;
    const auto across = static_cast<int>(tiles_across());
    std::vector<ProductTile> of_one;
    for (int top = 0; top < across; top += band) {
      for (int column = 0; column < top + band; ++column) {
        for (int row = std::max(top, column); row < std::min(top + band, across); ++row)
          of_one.push_back({0, row, column});
      }
    }
    std::vector<ProductTile> all;
    for (std::size_t first = 0; first < of_one.size(); first += block_warps) {
      for (int matrix = 0; matrix < together(); ++matrix) {
        for (std::size_t i = first; i < std::min(first + block_warps, of_one.size()); ++i)
          all.push_back({matrix, of_one[i].row, of_one[i].column});
      }
    }
    return all;
  }

  /// The fewest frames that are worth a row of sums of their own.
  std::int64_t least_piece_frames() const {
    return std::min(16 * packed.shape.inputs, max_piece_slabs * PackedShape::slab_frames);
  }
  /// Into how many pieces each run is cut: so that no sum overflows, and so that there are warps enough to fill a GPU.
  std::int64_t count_pieces(const RowRuns& of, std::int64_t wanted_warps = 1536) const {
    const std::int64_t frames = std::min(of.count, of.rows);
    // A run may begin within a slab.
    const std::int64_t fewest = PackedShape::slabs_in(frames) / max_piece_slabs + 1;
    const std::int64_t wanted = wanted_warps / warps_per_piece() / std::max<std::int64_t>(of.size(), 1);
    return std::max(fewest, std::min(wanted, frames / least_piece_frames()));
  }
};

// NOLINTBEGIN(modernize-avoid-c-arrays): registers.

/// A lane's part of one side of a tile, for one slab.
struct TileFactor {
  PackedBytes real[2];
  PackedBytes imaginary[2];

  __device__ static TileFactor load(const PackedBytes* first, std::int64_t to_second) {
    return {{first[0], first[to_second]}, {first[warp_size], first[to_second + warp_size]}};
  }

  /// Zeroes all but this lane's frames [first, end), which count from 0 to 8.
  __device__ void keep_frames(std::int64_t first, std::int64_t end) {
    const auto below = [](std::int64_t count) { return count <= 0 ? 0 : count >= 8 ? ~0ULL : (1ULL << 8 * count) - 1; };
    const std::uint64_t mask = below(end) & ~below(first);
    const auto apply = [&](ByteRows& rows) {
      rows.left &= static_cast<std::uint32_t>(mask);
      rows.right &= static_cast<std::uint32_t>(mask >> 32U);
    };
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      apply(real[i].upper);
      apply(real[i].lower);
      apply(imaginary[i].upper);
      apply(imaginary[i].lower);
    }
  }
};

/// The sums of a * conj(b) for 16 inputs by 8. The two terms of the imaginary part are kept apart, since the tensor
/// cores cannot subtract, and -128 has no negative.
struct ComplexSums {
  MmaSums real, plus, minus;
};

template <int Bytes>
struct TileSums {
  ComplexSums of[2][2][2] = {};  ///< By the panel of a, the panel of b, and the half of that.

  __device__ void add(const TileFactor& a, const TileFactor& b) {
    add_panels<0, 0>(a, b);
    add_panels<0, 1>(a, b);
    add_panels<1, 0>(a, b);
    add_panels<1, 1>(a, b);
  }

  template <int A, int B>
  __device__ void add_panels(const TileFactor& a, const TileFactor& b) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto mma = [half](MmaSums& sums, const PackedBytes& x, const PackedBytes& y) {
        mma_16x8<Bytes == 1 || A == 0, Bytes == 1 || B == 0>(sums, x.upper, x.lower, half == 0 ? y.upper : y.lower);
      };
      ComplexSums& sums = of[A][B][half];
      mma(sums.real, a.real[A], b.real[B]);
      mma(sums.plus, a.imaginary[A], b.real[B]);
      mma(sums.minus, a.real[A], b.imaginary[B]);
      mma(sums.real, a.imaginary[A], b.imaginary[B]);
    }
  }

  /// Calls `body(i, j, sum)` for each of this lane's pairs. The inputs are counted from the tile's first.
  template <class Body>
  __device__ void for_each(int lane, Body body) const {
    constexpr int panels = 2 / Bytes;
#pragma unroll
    for (int pair = 0; pair < panels * panels * 8; ++pair) {
      const int place = pair % 4;
      const int half = pair / 4 % 2;
      const int b = pair / 8 % panels;
      const int a = pair / 8 / panels;
      const auto pick = [place](const MmaSums& sums) -> std::int64_t {
        return place < 2 ? (place == 0 ? sums.upper_even : sums.upper_odd)
                         : (place == 2 ? sums.lower_even : sums.lower_odd);
      };
      Complex<std::int64_t> sum{};
#pragma unroll
      for (int term = 0; term < Bytes * Bytes; ++term) {
        const ComplexSums& sums = of[a + term / 2][b + term % 2][half];
        const std::int64_t weight = Bytes == 1 ? 1 : 65536 >> 8 * (term / 2 + term % 2);
        sum = sum + Complex<std::int64_t>{pick(sums.real), pick(sums.plus) - pick(sums.minus)} * weight;
      }
      body(16 * a + lane / 4 + place / 2 * 8, 16 * b + 8 * half + lane % 4 * 2 + place % 2, sum);
    }
  }
};

// NOLINTEND(modernize-avoid-c-arrays)

/// Adds slabs [first, end) of a run to the sums.
template <int Bytes>
__device__ void sum_slabs(const IntegerProducts& job, std::int64_t matrix, const ProductTile& tile, std::int64_t run,
                          std::int64_t first, std::int64_t end, TileSums<Bytes>& sums) {
  const PackedShape& packed = job.packed;
  const std::int64_t lane = threadIdx.x % warp_size;
  const PackedBytes* const start =
      job.in + first * packed.slab_length() + matrix * packed.panels() * PackedShape::panel_length + lane;
  // A tile that lacks its second panel takes the first again, and those results are not stored.
  const auto to_second = [&](int index) { return 2 * index + 1 < packed.panels() ? PackedShape::panel_length : 0; };
  const PackedBytes* a = start + std::int64_t{tile.row} * 2 * PackedShape::panel_length;
  const PackedBytes* b = start + std::int64_t{tile.column} * 2 * PackedShape::panel_length;
  const auto count = static_cast<int>(end - first);
  TileFactor next_a = TileFactor::load(a, to_second(tile.row));
  TileFactor next_b = TileFactor::load(b, to_second(tile.column));
#pragma unroll 2
  for (int i = 0; i < count; ++i) {
    const TileFactor now_a = next_a;
    TileFactor now_b = next_b;
    if (i + 1 < count) {
      a += packed.slab_length();
      b += packed.slab_length();
    }
    next_a = TileFactor::load(a, to_second(tile.row));
    next_b = TileFactor::load(b, to_second(tile.column));
    if (i == 0 || i + 1 == count) {
      const std::int64_t frame = (first + i) * PackedShape::slab_frames + lane % 4 * 8;
      now_b.keep_frames(job.runs.begin(run) - frame, job.runs.end(run) - frame);
    }
    sums.add(now_a, now_b);
  }
}

/// Writes a tile, and its mirror image, into a frame of results. `convert` makes an R of a sum.
template <int Bytes, class R, class Convert>
__device__ void store_tile(const IntegerProducts& job, std::int64_t matrix, const ProductTile& tile,
                           const TileSums<Bytes>& sums, R* frame, Convert convert) {
  const CorrelatorShape shape = job.packed.shape;
  const std::int64_t channel = matrix / shape.inner * shape.inputs * shape.inputs * shape.inner + matrix % shape.inner;
  const auto store = [&](std::int64_t i, std::int64_t j, std::int64_t real, std::int64_t imaginary) {
    const std::int64_t at = channel + (i * shape.inputs + j) * shape.inner;
    if (job.are_complex) {
      reinterpret_cast<Complex<R>*>(frame)[at] = {convert(real), convert(imaginary)};
    } else {
      frame[at] = convert(real);
    }
  };
  sums.for_each(static_cast<int>(threadIdx.x % warp_size), [&](int i, int j, Complex<std::int64_t> sum) {
    i += tile.row * 32 / Bytes;
    j += tile.column * 32 / Bytes;
    if (i >= shape.inputs || j >= shape.inputs) return;
    store(i, j, sum.re, sum.im);
    if (tile.row != tile.column) store(j, i, sum.re, -sum.im);
  });
}

template <int Bytes>
__global__ void __launch_bounds__(IntegerProducts::block_warps* warp_size, 2)
    sum_integer_products(IntegerProducts job) {
  const std::int64_t warp = std::int64_t{blockIdx.x} * IntegerProducts::block_warps + threadIdx.x / warp_size;
  const std::int64_t piece = warp / job.warps_per_piece();
  const std::int64_t run = piece / job.pieces;
  const ProductTile tile = job.tiles[warp % job.listed_tiles()];
  const std::int64_t matrix = warp % job.warps_per_piece() / job.listed_tiles() * job.together() + tile.matrix;
  if (run >= job.runs.size() || matrix >= job.packed.matrices()) return;

  const std::int64_t first_slab = job.runs.begin(run) / PackedShape::slab_frames;
  const std::int64_t slabs = PackedShape::slabs_in(job.runs.end(run)) - first_slab;
  const std::int64_t first = first_slab + slabs * (piece % job.pieces) / job.pieces;
  const std::int64_t end = first_slab + slabs * (piece % job.pieces + 1) / job.pieces;
  TileSums<Bytes> sums;
  if (first < end) sum_slabs(job, matrix, tile, run, first, end, sums);

  if (job.means == nullptr) {
    store_tile(job, matrix, tile, sums, job.sums + piece * job.runs.width,
               [](std::int64_t sum) { return static_cast<double>(sum); });
  } else {
    const double factor = job.gain / static_cast<double>(job.runs.length(run));
    store_tile(job, matrix, tile, sums, job.means + run * job.runs.width,
               [factor](std::int64_t sum) { return static_cast<float>(static_cast<double>(sum) * factor); });
  }
}

inline void launch_integer_products(cudaStream_t stream, const IntegerProducts& job) {
  constexpr int warps = IntegerProducts::block_warps;
  const std::int64_t blocks = (job.runs.size() * job.pieces * job.warps_per_piece() + warps - 1) / warps;
  if (blocks == 0) return;
  const auto kernel = job.packed.sample_bytes == 1 ? sum_integer_products<1> : sum_integer_products<2>;
  kernel<<<blocks, warps * warp_size, 0, stream>>>(job);
}

}  // namespace millrace
