// The corner turn back: puts the results of TensorBeams into frames that have the bin last.
#pragma once

#include "lib/dsp/matmul/beam_tiles.hpp"

namespace millrace {

/// A thread moves 8 beams of one series, for one frame or one part.
template <class Tiles, class Store>
struct TurnBeams {
  using Job = BeamJob;
  static constexpr int threads = 256, min_blocks = 2;

  static __device__ void run(const Job& job) {
    const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
    // Dividing by a constant is far quicker, and nearly every launch has all the series.
    const std::int64_t line = job.series == Shape::series ? index / Shape::series : index / job.series;
    const std::int64_t series = job.first_series + index - line * job.series;
    const std::int64_t beam = line % Tiles::beam_eights * 8;
    std::int64_t row = line / Tiles::beam_eights;
    if (row >= (Tiles::depth > 0 ? job.parts.count : job.frames)) return;
    const Eight eight = static_cast<const Eight*>(job.unturned)[index];
    if constexpr (Tiles::depth > 0) row = job.parts.at(static_cast<int>(row), Tiles::depth).row;
    auto* to = static_cast<Result*>(job.out) + row * Shape::out_frame + Shape::first_beam(series);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (beam + i < Shape::beams) to[(beam + i) * Shape::inner] = eight.beams[i];
    }
  }

 private:
  using Shape = typename Tiles::Shape;
  using Result = typename Store::Out;

  struct alignas(sizeof(Result) == 1 ? 8 : 16) Eight {
    std::array<Result, 8> beams;
  };
};

}  // namespace millrace
