// CFAR with a CfarWindow, a tile at a time, for CPU and CUDA code alike. Tests in the stream's own precision rule out
// nearly every cell, and the window decides the rest.
#pragma once

#include "lib/dsp/detect/cfar_window.hpp"
#include "lib/dsp/detect/detector.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// A tile's own cells, and the window. On a GPU these are constants.
struct CfarTileShape {
  int rows, columns;
  int row_guard, row_reach, column_guard, column_reach;
  int lanes;  ///< Neighbours in a row that are worked on together. It divides `columns`.
  bool is_ordered;

  /// With the training cells on both sides.
  MILLRACE_ANYWHERE constexpr int height() const { return rows + 2 * row_reach; }
  MILLRACE_ANYWHERE constexpr int width() const { return pad_to(columns + 2 * column_reach, lanes); }
  /// The magnitudes, and for a mean, two sums down each column for each of the tile's own rows.
  MILLRACE_ANYWHERE constexpr std::int64_t values() const {
    return std::int64_t{height() + (has_column_sums() ? 2 * rows : 0)} * width();
  }
  MILLRACE_ANYWHERE constexpr bool has_column_sums() const { return !is_ordered && row_reach > 0; }

  MILLRACE_ANYWHERE std::int64_t tiles(const CfarWindow& window, std::int64_t elements) const {
    return elements / (window.rows.length * window.columns.length) * divide_up(window.rows.length, rows) *
           divide_up(window.columns.length, columns);
  }
};

template <class Cells>
MILLRACE_ANYWHERE auto magnitude_of(const Detector& detector, const Cells& cells, std::int64_t i) {
  const auto magnitude = std::fabs(cells[i]);
  return detector.shares == nullptr || detector.is_valid(i) ? magnitude : absent_cell<decltype(+magnitude)>;
}

/// For a window that no tile can hold.
template <class Cells>
MILLRACE_ANYWHERE bool exceeds_untiled(const Detector& detector, const CfarWindow& window, const Cells& cells,
                                       std::int64_t i) {
  const CfarAxis& rows = window.rows;
  const CfarAxis& columns = window.columns;
  const std::int64_t row = i / rows.stride % rows.length;
  const std::int64_t column = i / columns.stride % columns.length;
  const auto magnitude = [&](std::int64_t down, std::int64_t across) {
    const std::int64_t in_row = i + (rows.cell_at(row + down) - row) * rows.stride;
    return magnitude_of(detector, cells, in_row + (columns.cell_at(column + across) - column) * columns.stride);
  };
  return magnitude(0, 0) > 0 && window.exceeds(cells[i], row, column, magnitude);
}

/// Each of `threads` threads calls `load`, `sum_columns` and `search`, and waits for the others between them.
template <class Value, int Lanes>
class CfarTile {
 public:
  /// `memory` has room for `shape.values()`.
  MILLRACE_ANYWHERE CfarTile(const CfarWindow& window, CfarTileShape shape, Value* memory, std::uint64_t tile)
      : window_(window), shape_(shape), memory_(memory) {
    const auto take = [&tile](std::uint64_t count) {
      const std::uint64_t index = tile % count;
      tile /= count;
      return static_cast<std::int64_t>(index);
    };
    // Planes whose cells are interleaved come one after another, so that they find those in the cache.
    const std::int64_t row_size = window.columns.length * window.columns.stride;
    plane_ = take(window.columns.stride);
    column_ = take(divide_up(window.columns.length, shape.columns)) * shape.columns;
    plane_ += take(window.rows.stride / row_size) * row_size;
    row_ = take(divide_up(window.rows.length, shape.rows)) * shape.rows;
    plane_ += static_cast<std::int64_t>(tile) * window.rows.length * window.rows.stride;
  }

  template <class Cells>
  MILLRACE_ANYWHERE void load(const Detector& detector, const Cells& cells, int thread, int threads) const {
    const std::int64_t length = window_.columns.length;
    const bool is_plain = Lanes > 1 && window_.columns.stride == 1 && detector.shares == nullptr;
    each_group(shape_.height(), shape_.width(), thread, threads, [&](int y, int x) {
      const std::int64_t row = window_.rows.cell_at(row_ + y - shape_.row_reach);
      const std::int64_t first = column_ + x - shape_.column_reach;
      const bool is_row = row >= 0 && row < window_.rows.length;
      Value* const to = memory_ + y * shape_.width() + x;
      if (is_plain && is_row && first >= 0 && first + Lanes <= length) {
        const std::int64_t from = element(row, first);
        for (int k = 0; k < Lanes; ++k) to[k] = std::fabs(cells[from + k]);
        return;
      }
      for (int k = 0; k < Lanes; ++k) {
        const std::int64_t column = window_.columns.cell_at(first + k);
        const bool is_inside = is_row && column >= 0 && column < length;
        to[k] = is_inside ? magnitude_of(detector, cells, element(row, column)) : absent_cell<Value>;
      }
    });
  }

  /// Nothing is subtracted from any sum, so a huge value or a NaN spoils only those that it is part of.
  MILLRACE_ANYWHERE void sum_columns(int thread, int threads) const {
    if (!shape_.has_column_sums()) return;
    const int width = shape_.width();
    each_group(shape_.rows, width, thread, threads, [&](int y, int x) {
      const Value* const middle = memory_ + (y + shape_.row_reach) * width + x;
      Group sums{};
      add(sums, middle, width, -shape_.row_reach, -shape_.row_guard - 1);
      add(sums, middle, width, shape_.row_guard + 1, shape_.row_reach);
      for (int k = 0; k < Lanes; ++k) sums_past_guard()[y * width + x + k] = sums[k];
      add(sums, middle, width, -shape_.row_guard, shape_.row_guard);
      for (int k = 0; k < Lanes; ++k) whole_sums()[y * width + x + k] = sums[k];
    });
  }

  /// Calls `found` with the index in the block of each event.
  template <class Cells, class Found>
  MILLRACE_ANYWHERE void search(const Cells& cells, int thread, int threads, Found found) const {
    const int width = shape_.width();
    // It allows for the rounding of the sums.
    const double slack = 1 - (shape_.row_reach + shape_.column_reach + 8) * 0x1p-22;
    const double least = window_.least_factor * slack;
    const auto factor = static_cast<Value>(least < 1e-30 ? 0 : std::min(least, 1e30));
    const std::int64_t most = window_.most_cells();
    const auto spare = static_cast<Value>(shape_.is_ordered ? most - window_.rank_among(most) : 0);
    each_group(shape_.rows, shape_.columns, thread, threads, [&](int y, int x) {
      const int at = y * width + x + shape_.column_reach;
      const Value* const own = memory_ + shape_.row_reach * width + at;
      const Group totals = shape_.is_ordered ? count_too_high(own, factor, spare) : training_sums(at);
      const auto is_candidate = [&](int k) {
        return (own[k] > 0 ? 1 : 0) & ((shape_.is_ordered ? totals[k] <= spare : own[k] >= totals[k] * factor) ? 1 : 0);
      };
      int candidates = 0;
      for (int k = 0; k < Lanes; ++k) candidates += is_candidate(k);
      for (int k = 0; candidates > 0 && k < Lanes; ++k) {
        if (is_candidate(k) == 0) continue;
        const std::int64_t row = row_ + y;
        const std::int64_t column = column_ + x + k;
        // Past the end of an axis that wraps, a tile holds cells that are another's own.
        if (row >= window_.rows.length || column >= window_.columns.length) continue;
        if (!shape_.is_ordered) {
          // Near an edge, `factor` is far too low.
          const std::int64_t count = window_.cells_round(row, column);
          if (own[k] * static_cast<double>(count) < window_.factors[count] * slack * totals[k]) continue;
        }
        const auto magnitude = [&](std::int64_t down, std::int64_t across) { return own[down * width + across + k]; };
        if (window_.exceeds(cells[element(row, column)], row, column, magnitude)) found(element(row, column));
      }
    });
  }

 private:
  using Group = std::array<Value, Lanes>;

  template <class Body>
  static MILLRACE_ANYWHERE void each_group(int rows, int columns, int thread, int threads, Body body) {
    const int groups = columns / Lanes;
    for (int i = thread; i < rows * groups; i += threads) body(i / groups, i % groups * Lanes);
  }

  static MILLRACE_ANYWHERE void add(Group& sums, const Value* from, int stride, int first, int last) {
    for (int away = first; away <= last; ++away) {
      const Value* const cells = from + away * stride;
      for (int k = 0; k < Lanes; ++k) sums[k] += cells[k];
    }
  }

  MILLRACE_ANYWHERE std::int64_t element(std::int64_t row, std::int64_t column) const {
    return plane_ + row * window_.rows.stride + column * window_.columns.stride;
  }
  MILLRACE_ANYWHERE Value* sums_past_guard() const { return memory_ + shape_.height() * shape_.width(); }
  MILLRACE_ANYWHERE Value* whole_sums() const {
    return shape_.has_column_sums() ? sums_past_guard() + shape_.rows * shape_.width() : memory_;
  }

  /// One that has overflowed comes out too low, which is safe.
  MILLRACE_ANYWHERE Group training_sums(int at) const {
    Group sums{};
    add(sums, whole_sums() + at, 1, -shape_.column_reach, -shape_.column_guard - 1);
    add(sums, whole_sums() + at, 1, shape_.column_guard + 1, shape_.column_reach);
    if (shape_.has_column_sums()) add(sums, sums_past_guard() + at, 1, -shape_.column_guard, shape_.column_guard);
    constexpr auto largest = static_cast<Value>(sizeof(Value) == 4 ? 3e38 : 1e308);
    for (int k = 0; k < Lanes; ++k) sums[k] = sums[k] > largest ? largest : sums[k];
    return sums;
  }

  /// How many training cells each cell fails to exceed by `factor`. It may stop once all have more than `spare`.
  MILLRACE_ANYWHERE Group count_too_high(const Value* own, Value factor, Value spare) const {
    Group counts{};
    for (int down = -shape_.row_reach; down <= shape_.row_reach; ++down) {
      const auto run = [&](int first, int last) {
        for (int across = first; across <= last; ++across) {
          const Value* const cells = own + down * shape_.width() + across;
          for (int k = 0; k < Lanes; ++k) counts[k] += cells[k] * factor > own[k] ? Value{1} : Value{0};
        }
      };
      if (down < -shape_.row_guard || down > shape_.row_guard) {
        run(-shape_.column_reach, shape_.column_reach);
      } else {
        run(-shape_.column_reach, -shape_.column_guard - 1);
        run(shape_.column_guard + 1, shape_.column_reach);
      }
      int left = 0;
      for (int k = 0; k < Lanes; ++k) left += counts[k] <= spare ? 1 : 0;
      if (left == 0) break;
    }
    return counts;
  }

  const CfarWindow& window_;
  CfarTileShape shape_;
  Value* memory_;
  std::int64_t plane_ = 0;  ///< The index in the block of its plane's first cell.
  std::int64_t row_ = 0;    ///< Of the tile's first own cell.
  std::int64_t column_ = 0;
};

}  // namespace millrace
