// How a correlation of floats is shared out on the GPU, for host and kernel alike.
#pragma once

#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// A slot is one channel in one piece of a run. A block of threads takes the products of two panels of inputs, in a few
/// neighbouring slots. A thread has a tile of up to 4 by 4 products, and 2 by 2 threads make a cell.
struct FloatTiling {
  /// A sum of floats takes so many terms, and then so many such sums are added up. The rest is done in double
  /// precision.
  static constexpr int inner_terms = 32;
  static constexpr int outer_terms = 64;

  int inputs = 1;
  int sample_bytes = 8;

  constexpr int tile() const { return inputs <= 2 ? 2 : 4; }
  constexpr int cell_side() const { return inputs <= 4 ? 1 : 2; }
  constexpr int cell_inputs() const { return tile() * cell_side(); }
  constexpr int panels() const { return divide_up(inputs, 32); }
  constexpr int panel_cells() const { return panels() > 1 ? 4 : divide_up(inputs, cell_inputs()); }
  constexpr int panel_inputs() const { return panel_cells() * cell_inputs(); }
  constexpr int panel_pairs() const { return panels() * (panels() + 1) / 2; }
  constexpr int cells() const {
    return panels() > 1 ? panel_cells() * panel_cells() : panel_cells() * (panel_cells() + 1) / 2;
  }
  constexpr int slot_threads() const { return cells() * cell_side() * cell_side(); }
  /// For about 128 threads, but at least 4, so that loads fill sectors of 32 bytes.
  constexpr int slots() const { return std::max(1, 32 / slot_threads()) * 4; }
  constexpr int threads() const { return pad_to(slots() * slot_threads(), 32); }
  /// The samples of each frame that a block needs, and those that a thread loads.
  constexpr int samples() const { return (panels() > 1 ? 2 : 1) * panel_inputs() * slots(); }
  constexpr int loads() const { return divide_up(samples(), threads()); }
  /// The frames in each of the two buffers in shared memory.
  constexpr int frames() const {
    int frames = sample_bytes == 16 ? 4 : 8;
    for (int fit = 1; fit < loads() && frames > 1; fit *= 2) frames /= 2;
    return frames;
  }
  constexpr int shared_bytes() const { return 2 * frames() * samples() * sample_bytes; }
};

struct FloatProductsJob {
  const void* in;
  void* sums;  ///< A frame of products for each piece.
  RowRuns runs;
  unsigned pieces;  ///< Of each run.
  int piece_frames;
  unsigned slots;
  float weight;  ///< Of each product. It is a power of two.
  double gain;   ///< Of each sum.
  RowFilter filter;
  FragmentArguments load;
};

}  // namespace millrace
