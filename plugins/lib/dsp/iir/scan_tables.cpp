#include "lib/dsp/iir/scan_tables.hpp"

#include <bit>

namespace millrace {
namespace {

using ShearedState = std::vector<long double>;

/// IirSection::step for the whole cascade, on a sheared state.
void step_sheared(std::span<const IirSection> sections, long double x, ShearedState& state) {
  for (std::size_t s = 0; s < sections.size(); ++s) {
    const auto [b0, b1, b2, a1, a2] = sections[s];
    const long double mean = sections[s].mean_pole();
    const long double to_first = std::fmal(-a1, b0, b1);
    const long double to_second = std::fmal(mean, to_first, std::fmal(-a2, b0, b2));
    const long double first = state[2 * s];
    const long double second = state[2 * s + 1];
    state[2 * s] = to_first * x + mean * first + second;
    state[2 * s + 1] = to_second * x + std::fmal(mean, mean, -a2) * first + mean * second;
    x = b0 * x + first;
  }
}

/// A matrix is a list of its columns.
std::vector<ShearedState> squared_matrix(const std::vector<ShearedState>& matrix) {
  const std::size_t size = matrix.size();
  std::vector square(size, ShearedState(size));
  for (std::size_t column = 0; column < size; ++column) {
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t row = 0; row < size; ++row) square[column][row] += matrix[k][row] * matrix[column][k];
    }
  }
  return square;
}

}  // namespace

int iir_scan_levels(std::int64_t frames) {
  return static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(frames - 1, 0) / IirScanJob::run_frames)));
}

IirScanTables make_scan_tables(std::span<const IirSection> sections, int levels) {
  const std::size_t size = 2 * sections.size();
  IirScanTables tables{std::vector<double>(IirScanJob::run_frames * size), {}};
  ShearedState impulse(size);
  for (int frame = IirScanJob::run_frames - 1; frame >= 0; --frame) {
    step_sheared(sections, frame == IirScanJob::run_frames - 1 ? 1 : 0, impulse);
    for (std::size_t n = 0; n < size; ++n) tables.weights[frame * size + n] = static_cast<double>(impulse[n]);
  }

  std::vector matrix(size, ShearedState(size));
  for (std::size_t column = 0; column < size; ++column) {
    matrix[column][column] = 1;
    step_sheared(sections, 0, matrix[column]);
  }
  for (int bit = 0; bit < IirScanJob::run_bits + levels; ++bit, matrix = squared_matrix(matrix)) {
    for (std::size_t at = 0; at < size * size; ++at)
      tables.powers.push_back(static_cast<double>(matrix[at % size][at / size]));
  }
  return tables;
}

}  // namespace millrace
