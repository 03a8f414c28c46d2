// Runs a cascade of second-order sections on the CPU.
#pragma once

#include <span>

#include "lib/dsp/iir/section.hpp"

namespace millrace {

/// Each real or imaginary part of an element is a column. Tiles of columns and frames are filtered as doubles, in the
/// first-level cache.
template <class T>
class IirCascade {
 public:
  /// `state` has two doubles for each section and column, which are 0 at rest.
  IirCascade(std::span<const IirSection> sections, std::int64_t elements, double* state)
      : sections_(sections), elements_(elements), state_(state) {}

  /// Returns how many samples were not filterable. `out` may be `in`.
  std::int64_t filter(const T* in, T* out, std::int64_t frames) const {
    std::int64_t broken = 0;
    const std::int64_t rows = std::max<std::int64_t>(tile_elements / elements_, 16);
    for (std::int64_t frame = 0; frame < frames; frame += rows) {
      for (std::int64_t first = 0; first < elements_; first += strip_elements) {
        const std::int64_t at = frame * elements_ + first;
        broken += filter_tile(in + at, out + at, std::min(rows, frames - frame),
                              std::min(strip_elements, elements_ - first), state_ + first * parts * states());
      }
    }
    return broken;
  }

 private:
  using R = RealOf<T>;
  static constexpr std::int64_t parts = is_complex<T> ? 2 : 1;
  static constexpr std::int64_t strip_elements = 128 / parts;
  static constexpr std::int64_t tile_elements = 16 * strip_elements;

  std::int64_t states() const { return 2 * std::ssize(sections_); }

  /// `state` is this strip's, as [states, columns].
  std::int64_t filter_tile(const T* in, T* out, std::int64_t rows, std::int64_t width, double* state) const {
    alignas(64) std::array<double, tile_elements * parts> tile;
    // Rows that are whole frames lie end to end.
    const std::int64_t lines = width == elements_ ? 1 : rows;
    const std::int64_t length = rows * width / lines;
    int suspects = 0;
    for (std::int64_t line = 0; line < lines; ++line) {
      const R* const from = reinterpret_cast<const R*>(in + line * elements_);
      for (std::int64_t i = 0; i < length * parts; ++i) {
        tile[line * length * parts + i] = from[i];
        suspects += is_filterable(from[i]) ? 0 : 1;
      }
    }

    const std::int64_t columns = width * parts;
    std::int64_t broken = 0;
    if (suspects == 0 && columns >= 4) {
      filter_rows(tile.data(), rows, columns, state);
    } else {
      for (std::int64_t column = 0; column < columns; column += parts) {
        const std::int64_t taken = suspects > 0 ? close_up(in + column / parts, &tile[column], rows, columns) : rows;
        for (std::int64_t at = column; at < column + parts; ++at) filter_column(&tile[at], taken, columns, state + at);
        if (taken < rows) spread_out(in + column / parts, &tile[column], rows, columns, taken);
        broken += rows - taken;
      }
    }
    // In silence the state would end up among the subnormal numbers, and stay there, at a hundredth of the speed.
    for (std::int64_t i = 0; i < states() * columns; ++i) state[i] = std::abs(state[i]) < 1e-290 ? 0 : state[i];

    for (std::int64_t line = 0; line < lines; ++line) {
      R* const to = reinterpret_cast<R*>(out + line * elements_);
      for (std::int64_t i = 0; i < length * parts; ++i) to[i] = static_cast<R>(tile[line * length * parts + i]);
    }
    return broken;
  }

  /// Moves one element's filterable samples to the first rows of the tile, and returns how many there are.
  std::int64_t close_up(const T* in, double* values, std::int64_t rows, std::int64_t columns) const {
    std::int64_t taken = 0;
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t part = 0; part < parts; ++part) values[taken * columns + part] = values[row * columns + part];
      taken += is_filterable(in[row * elements_]) ? 1 : 0;
    }
    return taken;
  }

  /// Moves their results back, with NaN in the other rows.
  void spread_out(const T* in, double* values, std::int64_t rows, std::int64_t columns, std::int64_t taken) const {
    for (std::int64_t row = rows - 1; row >= taken; --row) {
      const bool is_taken = is_filterable(in[row * elements_]);
      taken -= is_taken ? 1 : 0;
      for (std::int64_t part = 0; part < parts; ++part)
        values[row * columns + part] = is_taken ? values[taken * columns + part] : NAN;
    }
  }

  /// With neighbouring columns in one vector register.
  void filter_rows(double* tile, std::int64_t rows, std::int64_t columns, double* state) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t s = 0; s < std::ssize(sections_); ++s)
        step_row(sections_[s], tile + row * columns, state + 2 * s * columns, state + (2 * s + 1) * columns, columns);
    }
  }

  static void step_row(IirSection section, double* __restrict row, double* __restrict first, double* __restrict second,
                       std::int64_t columns) {
    for (std::int64_t i = 0; i < columns; ++i) row[i] = section.step(row[i], first[i], second[i]);
  }

  /// With the state of up to four sections in registers, so that each works while the others wait for their results.
  void filter_column(double* values, std::int64_t rows, std::int64_t columns, double* state) const {
    for (std::int64_t s = 0; s < std::ssize(sections_); s += 4) {
      unrolled<5, 1>([&](auto count) {
        if (count == std::min<std::int64_t>(std::ssize(sections_) - s, 4))
          run_sections<count>(&sections_[s], values, rows, columns, state + 2 * s * columns);
      });
    }
  }

  template <int Count>
  static void run_sections(const IirSection* sections, double* __restrict values, std::int64_t rows,
                           std::int64_t stride, double* __restrict state) {
    std::array<double, std::size_t{2} * Count> held;
    unrolled<2 * Count>([&](auto i) { held[i] = state[i * stride]; });
    for (std::int64_t row = 0; row < rows; ++row) {
      double x = values[row * stride];
      unrolled<Count>([&](auto s) { x = sections[s].step(x, held[2 * s], held[2 * s + 1]); });
      values[row * stride] = x;
    }
    unrolled<2 * Count>([&](auto i) { state[i * stride] = held[i]; });
  }

  std::span<const IirSection> sections_;
  std::int64_t elements_;
  double* state_;
};

}  // namespace millrace
