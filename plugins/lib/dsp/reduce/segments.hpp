#pragma once

#include <millrace/stage/block.hpp>

#include "lib/dsp/element.hpp"

namespace millrace {

/// `count: all` is more frames than any stream has: one step, which ends as a kept tail.
constexpr std::int64_t all_frames = std::int64_t{1} << 62;

/// How rows of `width` values fall into runs of `count`, each of which is reduced to one row. The
/// first run may have begun in earlier blocks, and the last may go on in later ones.
struct Segments {
  std::int64_t count;
  std::int64_t width;
  std::int64_t rows;
  std::int64_t carried;   ///< Rows of the first run that came before.
  std::int64_t finished;  ///< Runs that end here, and so give output.

  /// For a stage that accumulates over time.
  static Segments in_time(const Block& block, std::int64_t count, std::int64_t width) {
    return {count, width, block.input().frames, block.input().position % count, block.output().frames};
  }

  /// What needs the most room of any block of up to `rows`: one that starts as late in a run as can be.
  static Segments worst_case(std::int64_t count, std::int64_t width, std::int64_t rows) {
    return {count, width, rows, count - 1, 0};
  }

  MILLRACE_ANYWHERE std::int64_t size() const { return carried + rows > 0 ? (carried + rows - 1) / count + 1 : 0; }
  MILLRACE_ANYWHERE std::int64_t begin(std::int64_t run) const { return run > 0 ? run * count - carried : 0; }
  MILLRACE_ANYWHERE std::int64_t end(std::int64_t run) const { return begin(run + 1) < rows ? begin(run + 1) : rows; }
  /// With the rows that came before.
  MILLRACE_ANYWHERE std::int64_t length(std::int64_t run) const {
    return end(run) - begin(run) + (run == 0 ? carried : 0);
  }
};

}  // namespace millrace
