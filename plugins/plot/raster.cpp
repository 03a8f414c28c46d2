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
      cells_(columns * max_rows),
      recent_(columns),
      pending_(columns) {}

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

void Raster::settle() {
  for (std::int64_t column = 0; frames_ > 0 && column < columns_; ++column) {
    merge(cells_[(rows() - 1) * columns_ + column], pending_[column]);
    merge(recent_[column], std::exchange(pending_[column], {}));
  }
}

void Raster::add(const double* values) {
  if (frames_ % frames_per_row_ == 0) settle();
  if (frames_ == frames_per_row_ * max_rows_) halve();
  ++frames_;
  for (std::size_t i = 0; i < column_of_.size(); ++i) {
    if (std::isfinite(values[i])) merge(pending_[column_of_[i]], {values[i], 1});
  }
}

double Raster::value(Cell cell) const {
  if (cell.count == 0) return NAN;
  return keeps_peaks_ ? cell.total : cell.total / static_cast<double>(cell.count);
}

std::vector<double> Raster::values() {
  settle();
  std::vector<double> all(rows() * columns_);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = value(cells_[i]);
  return all;
}

std::vector<double> Raster::take_recent() {
  settle();
  std::vector<double> row(columns_);
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = value(std::exchange(recent_[i], {}));
  return row;
}

}  // namespace millrace
