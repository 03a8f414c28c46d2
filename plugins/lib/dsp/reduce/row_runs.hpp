// How the rows of a block are grouped for a reduction, for CPU and CUDA code alike.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// How rows of `width` values fall into runs of `count`, each of which is reduced to one row. The
/// first run may have begun in earlier blocks, and the last may go on in later ones.
struct RowRuns {
  std::int64_t count;
  std::int64_t width;
  std::int64_t rows;
  std::int64_t carried;   ///< Rows of the first run that came before.
  std::int64_t finished;  ///< Runs that end here, and so give output.

  /// The block of up to `rows` rows that needs the most memory. It starts on the last row of a run.
  static RowRuns worst_case(std::int64_t count, std::int64_t width, std::int64_t rows) {
    return {count, width, rows, count - 1, 0};
  }

  MILLRACE_ANYWHERE std::int64_t size() const { return carried + rows > 0 ? (carried + rows - 1) / count + 1 : 0; }
  MILLRACE_ANYWHERE std::int64_t begin(std::int64_t run) const { return run > 0 ? run * count - carried : 0; }
  MILLRACE_ANYWHERE std::int64_t end(std::int64_t run) const { return begin(run + 1) < rows ? begin(run + 1) : rows; }
  /// A run's rows, including those in earlier blocks.
  MILLRACE_ANYWHERE std::int64_t length(std::int64_t run) const {
    return end(run) - begin(run) + (run == 0 ? carried : 0);
  }
};

}  // namespace millrace
