// The grid of time and frequency into which plot_sink averages a whole run, in bounded memory.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "lib/drawing/ticks.hpp"

namespace millrace {

/// The rows or the columns of a raster: equal cells along a line, of which only those in use are kept.
class SparseAxis {
 public:
  struct Cell {
    std::int64_t index;  ///< It reaches from index * width() to the next.
    std::int64_t slot;   ///< Cells are numbered in the order in which they came into use.
  };

  explicit SparseAxis(std::int64_t capacity) : capacity_(capacity) {}

  /// Makes cells for `count` values, of which each is `step` wide and the first begins at `low`. Returns the place in
  /// cells() of the first value's, or -1 if the cells must be wider for that.
  std::int64_t cover(double low, double step, std::int64_t count);
  /// Merges each pair of neighbouring cells. Returns the new slot of each old one.
  std::vector<std::int64_t> widen();

  std::int64_t index_of(double position) const;
  double width() const { return width_; }
  /// The cells in use, in rising order.
  const std::vector<Cell>& cells() const { return cells_; }
  /// What each of the cells spans. The outer ones end where their values do.
  std::vector<Interval> intervals() const;

 private:
  std::int64_t capacity_;
  double width_ = 1;
  Interval used_{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  std::vector<Cell> cells_;
};

/// A bounded grid of mean or peak powers. When its rows or columns run out, neighbouring pairs are merged. Times and
/// frequencies that no spectrum has take no cells.
class Raster {
 public:
  struct Dimensions {
    std::int64_t panels, bins;
    std::int64_t max_rows, max_columns;
    bool keeps_peaks;
  };

  explicit Raster(const Dimensions& dimensions);

  /// The most memory that a raster of these dimensions takes, with one copy of its values for a picture.
  static std::int64_t max_bytes(const Dimensions& dimensions);

  /// The spectra that follow begin at `low`, and each bin is `step` wide. Both are in columns of the finest width.
  void tune(double low, double step);
  /// Adds a spectrum for each panel, by rising frequency. It lasts from `time` for `duration`, in rows of the finest
  /// height. Values that are not finite are left out. `shares` is empty if nothing was lost, or else has one for each
  /// value, as a gap's mark has.
  void add(double time, double duration, std::span<const double> values, std::span<const float> shares,
           bool is_restored);
  /// Empties what has only flawed values behind it, in the rows that begin at `time` or later.
  void forget_flawed(double time);

  const SparseAxis& rows() const { return rows_; }
  const SparseAxis& columns() const { return columns_; }
  /// A panel's values by row and column: the mean or the peak, or NaN if the cell has none.
  std::vector<double> values(std::int64_t panel);
  /// The mean or the peak by panel and bin, of the spectra since the last call or tune().
  std::vector<double> take_recent();

 private:
  /// The running total of one cell. Flawed values, which were made from data with losses, count only where there are no
  /// others.
  struct Sum {
    double total = 0;
    double weight = 0;
    bool is_flawed = true;
  };

  void merge(Sum& into, const Sum& other) const;
  double value(const Sum& sum) const;
  void flush_pending();
  void widen_rows();
  void widen_columns();

  Dimensions dimensions_;
  SparseAxis rows_;
  SparseAxis columns_;
  std::vector<std::vector<Sum>> sums_;  ///< [row's slot][column's slot, panel]; a row may end early.
  std::vector<std::int64_t> slot_of_bin_;
  std::vector<Sum> recent_;
  std::vector<Sum> pending_;  ///< The latest row's spectra, which are not yet in `sums_` or `recent_`.
  SparseAxis::Cell pending_row_{0, -1};
};

}  // namespace millrace
