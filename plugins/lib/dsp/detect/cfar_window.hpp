// The training cells of CFAR along one axis or two, and the exact test of a cell, for CPU and CUDA code alike.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

struct CfarAxis {
  std::int64_t length = 1;
  std::int64_t stride = 1;
  std::int64_t guard = 0;
  std::int64_t train = 0;
  bool wraps = false;  ///< Its first cell follows its last. The reach is then less than half its length.

  MILLRACE_ANYWHERE constexpr std::int64_t reach() const { return guard + train; }
  /// How many cells lie at most `away` before `cell`, and after it.
  MILLRACE_ANYWHERE constexpr std::int64_t before(std::int64_t away, std::int64_t cell) const {
    return wraps ? away : std::min(away, cell);
  }
  MILLRACE_ANYWHERE constexpr std::int64_t after(std::int64_t away, std::int64_t cell) const {
    return before(away, length - 1 - cell);
  }
  /// How many cells are at most `away` from `cell`, with itself.
  MILLRACE_ANYWHERE constexpr std::int64_t within(std::int64_t away, std::int64_t cell) const {
    return before(away, cell) + 1 + after(away, cell);
  }
  /// The cell at a place that may lie beyond an end. If there is none, the result is beyond that end too.
  MILLRACE_ANYWHERE constexpr std::int64_t cell_at(std::int64_t place) const {
    if (!wraps) return place;
    return place < 0 ? place + length : place >= length ? place - length : place;
  }
};

/// The magnitude that stands for a cell that is lost, or beyond an edge. It adds nothing to a sum.
template <class Value>
constexpr Value absent_cell = static_cast<Value>(-0.0);

template <class Value>
MILLRACE_ANYWHERE bool is_absent(Value magnitude) {
  return magnitude == 0 && 1 / magnitude < 0;
}

/// A block is planes of rows and columns. A cell's training cells are a rectangle round it in its plane, less the
/// rectangle of guard cells. For CFAR along one axis, the other has no reach.
struct CfarWindow {
  CfarAxis rows;
  CfarAxis columns;
  /// For an ordered statistic: the cell of this rank among `full_count`, from the smallest. 0 for the mean.
  std::int64_t order = 0;
  std::int64_t full_count = 0;
  /// The factor on that cell or on the mean, for each number of training cells up to `most_cells()`.
  const double* factors = nullptr;
  /// The least factor on that cell, or on the sum, for any number of them.
  double least_factor = 0;

  /// No cell has more training cells.
  MILLRACE_ANYWHERE constexpr std::int64_t most_cells() const {
    const std::int64_t outer = std::min(2 * rows.reach() + 1, rows.length) *  //
                               std::min(2 * columns.reach() + 1, columns.length);
    const std::int64_t whole =
        (2 * rows.reach() + 1) * (2 * columns.reach() + 1) - (2 * rows.guard + 1) * (2 * columns.guard + 1);
    return std::min(outer - 1, whole);
  }

  /// With nothing lost.
  MILLRACE_ANYWHERE std::int64_t cells_round(std::int64_t row, std::int64_t column) const {
    return rows.within(rows.reach(), row) * columns.within(columns.reach(), column) -
           rows.within(rows.guard, row) * columns.within(columns.guard, column);
  }

  /// The rank that lies as far up `count` cells as `order` does up all of them.
  MILLRACE_ANYWHERE std::int64_t rank_among(std::int64_t count) const {
    return (order * count + full_count - 1) / full_count;
  }

  /// `magnitude(down, across)` is that of the cell which lies so far from this one.
  template <class Magnitude>
  MILLRACE_ANYWHERE bool exceeds(double value, std::int64_t row, std::int64_t column, Magnitude magnitude) const {
    std::int64_t count = 0;
    double sum = 0;
    each_training_cell(row, column, magnitude, [&](double cell) {
      ++count;
      sum += cell;
    });
    if (count == 0) return false;
    const double factor = factors[count];
    if (order == 0) return value * static_cast<double>(count) > factor * sum;
    // The cell of rank k is below a level just if k cells are, so nothing is sorted.
    std::int64_t below = 0;
    each_training_cell(row, column, magnitude, [&](double cell) { below += value > factor * cell ? 1 : 0; });
    return below >= rank_among(count);
  }

  template <class Magnitude, class Visit>
  MILLRACE_ANYWHERE void each_training_cell(std::int64_t row, std::int64_t column, Magnitude magnitude,
                                            Visit visit) const {
    const std::int64_t left = -columns.before(columns.reach(), column);
    const std::int64_t right = columns.after(columns.reach(), column);
    const std::int64_t bottom = rows.after(rows.reach(), row);
    for (std::int64_t down = -rows.before(rows.reach(), row); down <= bottom; ++down) {
      const auto run = [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t across = first; across <= last; ++across) {
          const auto cell = magnitude(down, across);
          if (!is_absent(cell)) visit(cell);
        }
      };
      if (down < -rows.guard || down > rows.guard) {
        run(left, right);
      } else {
        run(left, -columns.guard - 1);
        run(columns.guard + 1, right);
      }
    }
  }
};

}  // namespace millrace
