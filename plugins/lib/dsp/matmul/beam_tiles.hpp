// How a block is cut into tiles for the tensor cores. A tile is all the inputs of `slots` frames of one series.
#pragma once

#include "lib/dsp/matmul/beam_job.hpp"
#include "lib/dsp/matmul/split_products.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// So many neighbouring series run at the same time, so that the cache can join their results into whole lines.
constexpr std::int64_t series_together = 8;

/// The inputs are padded to `Chunks` chunks of `Steps` * 16, and a chunk of a tile fits in shared memory. A sample is
/// `Planes` real numbers of `Terms` terms each. If `Depth` is not 0, that many frames are added up. If `Mixed`, all
/// series count as one, whose slots are their frames in the order of memory. If `Turned`, results go by way of
/// TurnBeams.
///
/// The packed samples are [series][tile][chunk][term][plane][input / 8][column][input % 8].
template <class BeamShape, int Planes, int Terms, int Slots, int Chunks, int Steps, int Depth, bool Mixed, bool Turned>
struct BeamTiles {
  using Shape = BeamShape;
  static constexpr int planes = Planes, terms = Terms, slots = Slots, chunks = Chunks, steps = Steps, depth = Depth;

  static constexpr std::int64_t series = Mixed ? 1 : Shape::series;
  static constexpr bool is_turned = Turned;
  static constexpr std::int64_t beam_eights = divide_up(Shape::beams, 8);

  /// In units of 16 bytes.
  static constexpr int plane_size = Steps * mma_inputs / 8 * Slots;
  static constexpr int chunk_size = Terms * Planes * plane_size;

  /// A thread has two of every 8 columns. Slots are dealt to columns so that it has whole parts.
  static constexpr int dealt = std::max(Depth, 1);
  static MILLRACE_ANYWHERE constexpr int slot_of(int thread, int index) {
    return (index / dealt * 4 + thread) * dealt + index % dealt;
  }
  static MILLRACE_ANYWHERE int slot_of_column(int column) {
    return slot_of(column % 8 / 2, column / 8 * 2 + column % 2);
  }

  struct Place {
    std::int64_t frame;
    std::int64_t series;
  };

  /// A slot of padding has a frame beyond the block.
  static MILLRACE_ANYWHERE Place place(const BeamJob& job, std::int64_t series_index, std::int64_t slot) {
    if constexpr (Mixed) {
      return {slot / Shape::series, slot % Shape::series};
    } else if constexpr (Depth == 0) {
      return {slot, series_index};
    } else {
      const FramePart part = job.parts.at(static_cast<int>(slot / Depth), Depth);
      return {slot % Depth < part.length ? part.first + slot % Depth : job.frames, series_index};
    }
  }
};

}  // namespace millrace
