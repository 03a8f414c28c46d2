#include "lib/drawing/raster.hpp"

#include <millrace/plugin.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace {

std::int64_t SparseAxis::index_of(double position) const {
  return std::llround(std::floor(std::clamp(position / width_, -0x1p61, 0x1p61)));
}

std::int64_t SparseAxis::cover(double low, double step, std::int64_t count) {
  // A value that is wider than a cell would leave empty ones beside it.
  if (step > width_ * (1 + 1e-9)) return -1;
  const double high = low + step * static_cast<double>(count);
  const std::int64_t first = index_of(low + step / 2);
  const std::int64_t last = index_of(high - step / 2);
  const auto begin = std::ranges::lower_bound(cells_, first, {}, &Cell::index);
  const auto end = std::ranges::upper_bound(cells_, last, {}, &Cell::index);
  const std::int64_t place = begin - cells_.begin();
  const std::int64_t missing = last - first + 1 - (end - begin);
  if (std::ssize(cells_) + missing > capacity_) return -1;
  used_ = {std::min(used_.low, low), std::max(used_.high, high)};
  if (missing == 0) return place;
  std::vector<Cell> run;
  std::int64_t slot = std::ssize(cells_);
  for (auto kept = begin; std::ssize(run) <= last - first;) {
    const std::int64_t index = first + std::ssize(run);
    run.push_back(kept != end && kept->index == index ? *kept++ : Cell{index, slot++});
  }
  cells_.insert(cells_.erase(begin, end), run.begin(), run.end());
  return place;
}

std::vector<std::int64_t> SparseAxis::widen() {
  std::vector<std::int64_t> slots(cells_.size());
  for (const Cell& cell : std::exchange(cells_, {})) {
    const std::int64_t index = cell.index >> 1;
    if (cells_.empty() || cells_.back().index != index) cells_.push_back({index, std::ssize(cells_)});
    slots[cell.slot] = cells_.back().slot;
  }
  width_ *= 2;
  return slots;
}

std::vector<Interval> SparseAxis::intervals() const {
  std::vector<Interval> all;
  all.reserve(cells_.size());
  for (const Cell& cell : cells_) {
    const auto index = static_cast<double>(cell.index);
    all.push_back({std::max(index * width_, used_.low), std::min((index + 1) * width_, used_.high)});
  }
  return all;
}

Raster::Raster(const Dimensions& dimensions)
    : dimensions_(dimensions),
      rows_(dimensions.max_rows),
      columns_(dimensions.max_columns),
      slot_of_bin_(dimensions.bins),
      recent_(dimensions.panels * dimensions.bins),
      pending_(recent_.size()) {}

std::int64_t Raster::max_bytes(const Dimensions& dimensions) {
  constexpr std::int64_t sum_bytes = sizeof(Sum);
  constexpr std::int64_t number_bytes = sizeof(double);
  const std::int64_t cells = dimensions.panels * dimensions.max_rows * dimensions.max_columns;
  return cells * (sum_bytes + number_bytes) + dimensions.bins * (2 * dimensions.panels * sum_bytes + number_bytes);
}

void Raster::merge(Sum& into, const Sum& other) const {
  if (other.weight == 0 || (other.is_flawed && !into.is_flawed)) return;
  if (into.weight == 0 || into.is_flawed != other.is_flawed) {
    into = other;
    return;
  }
  into.total = dimensions_.keeps_peaks ? std::max(into.total, other.total) : into.total + other.total;
  into.weight += other.weight;
}

double Raster::value(const Sum& sum) const {
  if (sum.weight == 0) return NAN;
  return dimensions_.keeps_peaks ? sum.total : sum.total / sum.weight;
}

void Raster::flush_pending() {
  const std::int64_t slot = std::exchange(pending_row_.slot, -1);
  if (slot < 0) return;
  sums_.resize(rows_.cells().size());
  std::vector<Sum>& row = sums_[slot];
  row.resize(columns_.cells().size() * dimensions_.panels);
  for (std::int64_t panel = 0, i = 0; panel < dimensions_.panels; ++panel) {
    for (const std::int64_t column : slot_of_bin_) {
      merge(row[column * dimensions_.panels + panel], pending_[i]);
      merge(recent_[i], pending_[i]);
      pending_[i++] = {};
    }
  }
}

void Raster::widen_rows() {
  const std::vector<std::int64_t> slots = rows_.widen();
  std::vector<std::vector<Sum>> old = std::exchange(sums_, std::vector<std::vector<Sum>>(rows_.cells().size()));
  for (std::size_t slot = 0; slot < old.size(); ++slot) {
    std::vector<Sum>& row = sums_[slots[slot]];
    std::vector<Sum> other = std::move(old[slot]);
    if (row.size() < other.size()) std::swap(row, other);
    for (std::size_t i = 0; i < other.size(); ++i) merge(row[i], other[i]);
  }
}

void Raster::widen_columns() {
  const std::vector<std::int64_t> slots = columns_.widen();
  const std::int64_t panels = dimensions_.panels;
  for (std::vector<Sum>& row : sums_) {
    const std::vector<Sum> old = std::exchange(row, std::vector<Sum>(columns_.cells().size() * panels));
    for (std::int64_t i = 0; i < std::ssize(old); ++i) merge(row[slots[i / panels] * panels + i % panels], old[i]);
  }
}

void Raster::tune(double low, double step) {
  flush_pending();
  std::ranges::fill(recent_, Sum{});
  std::int64_t place = 0;
  while ((place = columns_.cover(low, step, dimensions_.bins)) < 0) widen_columns();
  const std::vector<SparseAxis::Cell>& cells = columns_.cells();
  for (std::int64_t bin = 0; bin < dimensions_.bins; ++bin) {
    const std::int64_t index = columns_.index_of(low + (static_cast<double>(bin) + 0.5) * step);
    while (place + 1 < std::ssize(cells) && cells[place + 1].index <= index) ++place;
    slot_of_bin_[bin] = cells[place].slot;
  }
}

void Raster::add(double time, double duration, std::span<const double> values, std::span<const float> shares,
                 bool is_restored) {
  if (rows_.index_of(time + duration / 2) != pending_row_.index) flush_pending();
  std::int64_t place = 0;
  while ((place = rows_.cover(time, duration, 1)) < 0) {
    flush_pending();
    widen_rows();
  }
  pending_row_ = rows_.cells()[place];
  if (shares.empty()) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (std::isfinite(values[i])) merge(pending_[i], {values[i], 1, false});
    }
    return;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double share = shares[i];
    if (share <= 0 || !std::isfinite(values[i])) continue;
    const double whole = is_restored ? values[i] : values[i] / share;
    const bool is_flawed = shares[i] == MR_SHARE_FLAWED || (share < 1 && !is_restored);
    merge(pending_[i], {dimensions_.keeps_peaks ? whole : whole * share, share, is_flawed});
  }
}

void Raster::forget_flawed(double time) {
  flush_pending();
  for (const SparseAxis::Cell& row : rows_.cells()) {
    if (static_cast<double>(row.index) * rows_.width() + 0.5 < time) continue;
    std::ranges::replace_if(sums_[row.slot], &Sum::is_flawed, Sum{});
  }
}

std::vector<double> Raster::values(std::int64_t panel) {
  flush_pending();
  std::vector<double> all;
  all.reserve(rows_.cells().size() * columns_.cells().size());
  for (const SparseAxis::Cell& row : rows_.cells()) {
    const std::vector<Sum>& sums = sums_[row.slot];
    for (const SparseAxis::Cell& column : columns_.cells()) {
      const std::int64_t i = column.slot * dimensions_.panels + panel;
      all.push_back(i < std::ssize(sums) ? value(sums[i]) : NAN);
    }
  }
  return all;
}

std::vector<double> Raster::take_recent() {
  flush_pending();
  std::vector<double> row(recent_.size());
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = value(std::exchange(recent_[i], {}));
  return row;
}

}  // namespace millrace
