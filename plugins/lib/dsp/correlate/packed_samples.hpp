// How a correlation of integers lays out its samples and its sums on the GPU, for host and kernels alike.
#pragma once

#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// Packed samples are bytes, of shape [slabs, matrices, groups, 4 chunks, planes, 8 inputs, 16 frames]. The last two
/// axes are the 128 bytes that the tensor cores read at once.
/// - A slab is 64 frames of one run. Zeros fill up a run's last slab.
/// - There is a matrix for each channel, which is each index of the outer and inner axes.
/// - A group is 8 inputs. Those that fill up the last group are never written, and their products are ignored.
/// - The planes are the real and imaginary parts. 16-bit samples have those of the signed high byte, and then those of
///   the unsigned low one.
///
/// Their sums are 32-bit integers, of shape [runs, pieces, matrices, cells, bytes, bytes, 8, 8, parts]. A cell has the
/// products of two groups, and only those on and below the diagonal are kept.
struct PackedShape {
  static constexpr int chunk_frames = 16;
  static constexpr int slab_chunks = 4;
  static constexpr int slab_frames = slab_chunks * chunk_frames;
  static constexpr int plane_bytes = 8 * chunk_frames;
  /// So many frames of 2 * 255 * 255 still fit in 31 bits.
  static constexpr int max_piece_slabs = 16384 / slab_frames;

  std::int64_t matrices = 1;
  int inputs = 1;
  int parts = 1;  ///< 2 for complex samples.
  int bytes = 1;  ///< Of each part.

  constexpr int groups() const { return divide_up(inputs, 8); }
  constexpr int fours() const { return divide_up(inputs, 4); }
  constexpr int chunk_bytes() const { return bytes * parts * plane_bytes; }
  constexpr int group_bytes() const { return slab_chunks * chunk_bytes(); }
  constexpr std::int64_t slab_bytes() const { return matrices * groups() * group_bytes(); }

  static constexpr std::int64_t cell_at(std::int64_t row, std::int64_t column) { return row * (row + 1) / 2 + column; }
  constexpr std::int64_t cells() const { return cell_at(groups(), 0); }
  constexpr int cell_sums() const { return bytes * bytes * 64 * parts; }
  constexpr std::int64_t piece_sums() const { return matrices * cells() * cell_sums(); }
};

/// Which slabs hold each of a block's runs.
struct SlabRuns {
  RowRuns runs;

  static constexpr std::int64_t slabs_in(std::int64_t frames) { return divide_up(frames, PackedShape::slab_frames); }
  /// Of the longest run.
  MILLRACE_ANYWHERE std::int64_t most() const { return slabs_in(std::min(runs.count, runs.rows)); }
  MILLRACE_ANYWHERE std::int64_t length(std::int64_t run) const { return slabs_in(runs.end(run) - runs.begin(run)); }
  MILLRACE_ANYWHERE std::int64_t begin(std::int64_t run) const { return run > 0 ? length(0) + (run - 1) * most() : 0; }
  MILLRACE_ANYWHERE std::int64_t size() const {
    return runs.rows > 0 ? begin(runs.size() - 1) + length(runs.size() - 1) : 0;
  }
  MILLRACE_ANYWHERE std::int64_t run_of(std::int64_t slab) const {
    return slab < length(0) ? 0 : 1 + static_cast<unsigned>(slab - length(0)) / static_cast<unsigned>(most());
  }
};

/// How blocks of threads share out the products. Each takes a tile of 64 by 64 inputs: larger ones are slower, since
/// only one block then fits on a multiprocessor. Several small matrices lie along the diagonal of one tile, and are
/// called a stack.
struct ProductTiling {
  static constexpr int tile_groups = 8;

  PackedShape packed;

  constexpr int stack_matrices() const { return std::max(1, tile_groups / packed.groups()); }
  constexpr std::int64_t stacks() const { return divide_up(packed.matrices, stack_matrices()); }
  constexpr int across() const { return divide_up(packed.groups(), tile_groups); }
  constexpr std::int64_t stack_tiles() const { return PackedShape::cell_at(across(), 0); }
  constexpr std::int64_t tiles() const { return stacks() * stack_tiles(); }
  /// Of one slab of a tile's rows, or of its columns.
  constexpr int side_bytes() const { return tile_groups * packed.group_bytes(); }
  /// A tile on the diagonal has the same for both.
  constexpr int stage_bytes() const { return (across() > 1 ? 2 : 1) * side_bytes(); }
};

struct PackJob {
  const void* in;
  unsigned char* packed;
  SlabRuns slabs;
  std::int64_t slab_count;
  RowFilter filter;
  FragmentArguments load;
};

struct ByteProductsJob {
  const unsigned char* packed;
  int* sums;
  SlabRuns slabs;
  unsigned pieces;  ///< Of each run.
};

}  // namespace millrace
