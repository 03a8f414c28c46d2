// What the host and the GPU's kernels for y = W x agree on. A row of W, or its result, is called a beam.
#pragma once

#include "lib/dsp/reduce/row_filter.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// A MatmulLayout as constants. Each column of a frame's matrices, followed through time, is called a series.
template <std::int64_t Groups, std::int64_t Beams, std::int64_t Inputs, std::int64_t Inner, std::int64_t Bins>
struct BeamShape {
  static constexpr std::int64_t beams = Beams, inputs = Inputs, inner = Inner, bins = Bins;
  static constexpr std::int64_t series = Groups * Inner;
  static constexpr std::int64_t in_frame = series * Inputs, out_frame = series * Beams;

  /// Where a series' first input is in a frame. The others follow at intervals of `inner`.
  static MILLRACE_ANYWHERE std::int64_t first_input(std::int64_t index) { return first_of(index, Inputs); }
  static MILLRACE_ANYWHERE std::int64_t first_beam(std::int64_t index) { return first_of(index, Beams); }

 private:
  static MILLRACE_ANYWHERE std::int64_t first_of(std::int64_t index, std::int64_t rows) {
    return Groups == 1 ? index : index / Inner * rows * Inner + index % Inner;
  }
};

/// Frames that one thread works on, and the row that takes their sum.
struct FramePart {
  int first;
  int length;
  int row;
};

/// A block's runs of frames, each cut into parts of `depth` frames or fewer.
struct FrameParts {
  RowRuns runs;
  int per_run;       ///< Rows of sums for each run.
  int in_first_run;  ///< It may have begun in an earlier block, and so have fewer.
  int count;

  /// Beyond `count`, parts are empty.
  MILLRACE_ANYWHERE FramePart at(int index, int depth) const {
    if (index >= count) return {};
    const int row = index < in_first_run ? index : index - in_first_run + per_run;
    const int run = row / per_run;
    const std::int64_t first = runs.begin(run) + std::int64_t{row - run * per_run} * depth;
    return {static_cast<int>(first), static_cast<int>(std::min<std::int64_t>(runs.end(run) - first, depth)), row};
  }
};

struct BeamJob {
  const void* in;
  void* out;  ///< Frames of beams, or rows of their sums.
  const void* weights;
  std::int64_t frames;
  void* packed;    ///< For the tensor cores: the samples of these series, in tiles.
  void* unturned;  ///< And their results, as [frame or part][beam / 8][series][beam % 8].
  std::int64_t first_series;
  std::int64_t series;
  unsigned tiles;    ///< For each series.
  FrameParts parts;  ///< Only for sums.
  RowFilter filter;
  FragmentArguments load, store;
};

}  // namespace millrace
