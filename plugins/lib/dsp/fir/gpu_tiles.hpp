// Chooses how the GPU's FIR kernels share out a block, by estimating the clocks that each way would take.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "lib/dsp/fir/fir_job.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// All that the choice depends on.
struct FirWork {
  FirShape filter;
  std::int64_t steps = 1;  ///< In a whole block.
  int stored_bytes = 4, result_bytes = 4;
  int real_bytes = 4;
  int sample_parts = 1, tap_parts = 1;  ///< 2 if complex.
  int multiprocessors = 1, shared_bytes = 0;
  bool has_fragments = false;

  int sample_bytes() const { return real_bytes * sample_parts; }
};

template <class Tile>
struct TileChoice {
  Tile tile{};
  double clocks = std::numeric_limits<double>::infinity();

  explicit operator bool() const { return clocks < std::numeric_limits<double>::infinity(); }
  void consider(const Tile& other, double other_clocks) {
    if (other_clocks < clocks) *this = {other, other_clocks};
  }
};

constexpr int max_convolution_points = 16384;
/// Each branch has a spectrum of its own.
constexpr int max_convolution_branches = 256;
/// The longest window whose transforms fit in the shared memory of every card.
constexpr int surely_convolved_span = 3073;

inline bool may_convolve(const FirShape& filter, int real_bytes) {
  return real_bytes == 4 && filter.span() >= 24 && filter.span() < max_convolution_points &&
         filter.produce <= max_convolution_branches;
}

inline std::int64_t shared_bytes(const FirWork& work, const DirectTile& tile) {
  const DirectLayout layout(work.filter, tile);
  return (std::int64_t{layout.input_values} + layout.sum_values) * work.sample_bytes();
}
inline std::int64_t shared_bytes(const ConvolutionTile& tile) {
  return tile.rows * row_pitch(tile) * std::int64_t{sizeof(Complex<float>)};
}

inline std::int64_t thread_blocks(const FirShape& filter, const DirectTile& tile, std::int64_t steps) {
  return divide_up(steps, std::int64_t{tile.runs} * tile.run) * divide_up(filter.elements, tile.elements);
}
inline std::int64_t thread_blocks(const FirShape& filter, const ConvolutionTile& tile, int sample_parts,
                                  std::int64_t steps) {
  return divide_up((steps - 1) * filter.consume + 1, tile.fresh * 2 / sample_parts) * filter.produce *
         divide_up(filter.elements, tile.rows);
}

namespace fir_cost {

/// A multiprocessor's share of an H200's memory, for each clock.
constexpr double memory_bytes = 18;

/// The clocks to move `values` that lie in runs of `run`. A run that does not fill its sectors wastes some.
inline double memory_clocks(double values, int run, int bytes) {
  return values * bytes / memory_bytes * (1 + (run * bytes % 32 == 0 ? 8.0 : 40.0) / (run * bytes));
}

/// The time of a whole block, from that of one block of threads.
inline double all_clocks(const FirWork& work, double clocks, std::int64_t blocks) {
  return clocks * std::max(1.0, static_cast<double>(blocks) / work.multiprocessors);
}

/// How many of the threads that read the tile together meet on one bank.
inline int bank_conflicts(const FirWork& work, const DirectTile& tile, const DirectLayout& layout) {
  const int lanes = 128 / work.sample_bytes();
  std::array<int, 32> readers{};
  for (int item = 0; item < std::min(lanes, tile.elements * tile.runs * tile.slices); ++item) {
    const int run = item / tile.elements % tile.runs;
    const int slice = item / tile.elements / tile.runs;
    ++readers[(run * tile.run * layout.row_pitch + slice * tile.elements + item % tile.elements) % lanes];
  }
  return std::ranges::max(readers);
}

inline double clocks(const FirWork& work, const DirectTile& tile) {
  const FirShape& filter = work.filter;
  const DirectLayout layout(filter, tile);
  const auto loads = static_cast<double>(divide_up(layout.used_phases, tile.phases));
  const double words = work.sample_bytes() / 4.0;
  const int columns = tile.phases * tile.elements;
  const int items = tile.elements * tile.runs * tile.slices * filter.produce;
  const double depth = std::max(1.0, static_cast<double>(filter.span()) / filter.consume);
  // For a warp and a phase. A multiprocessor starts four instructions in a clock, and reads 32 words of shared memory.
  const double reads = depth + (tile.run - 1) * (1 + std::floor(depth / 32));
  const double products = depth * tile.run * work.sample_parts * work.tap_parts * work.real_bytes / 4;
  const double issuing = (products + reads + depth / layout.packed + 16) / 4;
  const double reading = reads * words * bank_conflicts(work, tile, layout) + depth * work.tap_parts / 2;
  const auto phases = static_cast<double>(divide_up(std::min(tile.phases, layout.used_phases), tile.slices));
  const double warps = static_cast<double>(pad_to(items, 32) + pad_to(items, tile.threads)) / 64;
  const double summing = warps * (phases * std::max(issuing, reading) + tile.run * words * 2 + 8);
  const int rows_at_once = std::max(tile.threads / columns, 1);
  const auto passes = static_cast<double>(divide_up(layout.rows, rows_at_once) * divide_up(columns, tile.threads));
  const double loading = tile.threads / 32.0 * (passes * 2.5 + 15);
  const double results = 1.0 * layout.steps * filter.produce * tile.elements;
  const double computing = loads * (loading + summing) + results / 32 * 4;

  constexpr int long_run = 1024;
  const bool is_whole = tile.elements == filter.elements;
  const double moving = memory_clocks(loads * (layout.steps + layout.rows) / 2 * columns,
                                      is_whole ? (tile.phases == filter.consume ? long_run : columns) : tile.elements,
                                      work.stored_bytes) +
                        memory_clocks(results, is_whole ? long_run : tile.elements, work.result_bytes);
  // A block's loads and sums take turns, so only other blocks can overlap them.
  const auto resident = static_cast<double>(
      std::clamp<std::int64_t>(work.shared_bytes / (shared_bytes(work, tile) + 1024), 1, 1024 / tile.threads));
  const double alone = computing + moving + 1000 * loads * std::ceil(passes / 24);
  return all_clocks(work, std::hypot(std::max(computing, moving), alone / resident) + std::min(computing, moving) / 4,
                    thread_blocks(filter, tile, work.steps));
}

inline double clocks(const FirWork& work, const ConvolutionTile& tile) {
  const FirShape& filter = work.filter;
  const int passes = FftPasses::power_of_two(tile.points, tile.slots).count;
  const int threads = tile.points / tile.slots * tile.rows;
  const double points = 1.0 * tile.points * tile.rows;
  const double transforming = points * (0.2 + 0.4 * passes) * (threads * tile.slots > 8192 ? 1.25 : 1);
  // Strided loads and stores take a clock for each piece.
  const double pieces = std::min(1.0, static_cast<double>(filter.elements) * work.stored_bytes / 128) / tile.rows;
  const double moving = points * 2 / work.sample_parts * pieces * (1 + 1.0 * filter.produce / filter.consume);
  // Fragments are compiled once for each slot, so many slots must be well worth their second of compiling.
  const double handicap = work.has_fragments && tile.slots > 16 ? 1.25 : 1;
  return all_clocks(work, handicap * (transforming + moving),
                    thread_blocks(filter, tile, work.sample_parts, work.steps));
}

/// Sizes that cut `whole` into equal pieces of at most 1, 2, 4 and so on, up to `most`.
inline std::vector<int> piece_sizes(std::int64_t whole, int most) {
  std::vector<int> sizes;
  for (int size = 1; size <= most && size < 2 * whole; size *= 2) {
    sizes.push_back(static_cast<int>(divide_up(whole, divide_up(whole, size))));
    if (size < whole && sizes.back() != size) sizes.push_back(size);
  }
  return sizes;
}

inline bool fits(const FirWork& work, const DirectTile& tile) {
  const FirShape& filter = work.filter;
  // First in floating point, since DirectLayout's integers could overflow.
  const double steps = 1.0 * tile.runs * tile.run;
  const double rows = steps + 1 + 1.0 * filter.span() / filter.consume;
  return (2 * rows + tile.threads) * filter.consume < 0x1p30 && rows * tile.phases * tile.elements < 0x1p20 &&
         steps * filter.produce * tile.elements * tile.slices < 0x1p20 && shared_bytes(work, tile) <= work.shared_bytes;
}

template <class Visit>
void each_direct_tile(const FirWork& work, Visit visit) {
  const FirShape& filter = work.filter;
  const int used_phases = std::min(filter.span(), filter.consume);
  const auto with_runs = [&](DirectTile tile) {
    const std::int64_t others = std::int64_t{tile.elements} * tile.slices * filter.produce;
    const auto filling = static_cast<int>(std::max<std::int64_t>(tile.threads / others, 1));
    for (const int runs :
         {filling, static_cast<int>(std::bit_floor(static_cast<unsigned>(filling))), 2 * filling, 4, 16}) {
      for (const int run : {1, 3, 5, 9, 13, 17}) {
        tile.runs = runs;
        tile.run = run;
        if (run * work.sample_bytes() <= 144 && fits(work, tile)) visit(tile);
      }
    }
  };
  for (const int threads : {128, 256})
    for (const int elements : piece_sizes(filter.elements, 32))
      for (const int phases : filter.produce > 1 ? std::vector{filter.consume} : piece_sizes(used_phases, 256))
        for (const int slices : piece_sizes(std::min(phases, used_phases), threads))
          with_runs({threads, elements, 0, 0, phases, slices});
}

template <class Visit>
void each_convolution_tile(const FirWork& work, Visit visit) {
  // The check has totals of its own in shared memory.
  const int room = work.shared_bytes - 2048;
  for (int points = 1024; points <= max_convolution_points; points *= 2) {
    const int fresh = (points - work.filter.span() + 1) / 32 * 32;
    for (const int slots : {16, 32}) {
      for (int rows = 1; rows <= 8 && rows < 2 * work.filter.elements; rows *= 2) {
        const ConvolutionTile tile{points, fresh, slots, rows};
        if (fresh >= points / 4 && points * rows <= max_convolution_points && shared_bytes(tile) <= room) visit(tile);
      }
    }
  }
}

}  // namespace fir_cost

/// There may be none.
inline TileChoice<DirectTile> choose_direct_tile(const FirWork& work) {
  TileChoice<DirectTile> best;
  fir_cost::each_direct_tile(work, [&](const DirectTile& tile) { best.consider(tile, fir_cost::clocks(work, tile)); });
  return best;
}

inline TileChoice<ConvolutionTile> choose_convolution_tile(const FirWork& work) {
  TileChoice<ConvolutionTile> best;
  if (!may_convolve(work.filter, work.real_bytes)) return best;
  fir_cost::each_convolution_tile(
      work, [&](const ConvolutionTile& tile) { best.consider(tile, fir_cost::clocks(work, tile)); });
  return best;
}

}  // namespace millrace
