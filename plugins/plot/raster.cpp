#include "plot/raster.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace {

Raster::Raster(std::vector<std::int32_t> column_of, std::int64_t columns, std::int64_t max_rows, bool keeps_peaks)
    : column_of_(std::move(column_of)),
      columns_(columns),
      max_rows_(max_rows),
      keeps_peaks_(keeps_peaks),
      cells_(columns * max_rows) {}

void Raster::merge(Cell& into, Cell other) const {
  if (other.count == 0) return;
  into.total = keeps_peaks_ && into.count > 0 ? std::max(into.total, other.total) : into.total + other.total;
  into.count += other.count;
}

void Raster::halve() {
  for (std::int64_t row = 1; row < max_rows_; ++row) {
    for (std::int64_t column = 0; column < columns_; ++column)
      merge(cells_[row / 2 * columns_ + column], std::exchange(cells_[row * columns_ + column], {}));
  }
  frames_per_row_ *= 2;
}

void Raster::add(const double* values) {
  if (frames_ == frames_per_row_ * max_rows_) halve();
  Cell* const row = &cells_[frames_++ / frames_per_row_ * columns_];
  for (std::size_t i = 0; i < column_of_.size(); ++i) {
    if (std::isfinite(values[i])) merge(row[column_of_[i]], {values[i], 1});
  }
}

double Raster::at(std::int64_t row, std::int64_t column) const {
  const Cell& cell = cells_[row * columns_ + column];
  if (cell.count == 0) return NAN;
  return keeps_peaks_ ? cell.total : cell.total / static_cast<double>(cell.count);
}

}  // namespace millrace
