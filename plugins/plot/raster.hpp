#pragma once

#include <cstdint>
#include <vector>

namespace millrace {

/// Spectra boiled down to a bounded grid. When its rows run out, each two become one.
class Raster {
 public:
  /// `column_of` has an entry for each value of a frame.
  Raster(std::vector<std::int32_t> column_of, std::int64_t columns, std::int64_t max_rows, bool keeps_peaks);

  /// One frame. Values that are not finite are left out.
  void add(const double* values);

  std::int64_t frames() const { return frames_; }
  std::int64_t frames_per_row() const { return frames_per_row_; }
  std::int64_t rows() const { return (frames_ + frames_per_row_ - 1) / frames_per_row_; }
  /// By row and column: the mean or the peak, or NaN if the cell has no value.
  std::vector<double> values();
  /// Likewise, one row of the frames since the last call.
  std::vector<double> take_recent();

 private:
  struct Cell {
    double total = 0;
    std::int64_t count = 0;
  };

  void merge(Cell& into, Cell other) const;
  void settle();
  void halve();
  double value(Cell cell) const;

  std::vector<std::int32_t> column_of_;
  std::int64_t columns_;
  std::int64_t max_rows_;
  bool keeps_peaks_;
  std::vector<Cell> cells_;
  std::vector<Cell> recent_;
  std::vector<Cell> pending_;  ///< Not yet in either of those. It belongs to the last row.
  std::int64_t frames_ = 0;
  std::int64_t frames_per_row_ = 1;
};

}  // namespace millrace
