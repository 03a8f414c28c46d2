#include "lib/dsp/detect/cfar_plan.hpp"

#include <limits>

namespace millrace {
namespace {

constexpr int max_cfar_tile_cells = 4096;
/// What it takes to start a tile, as so many values.
constexpr std::int64_t cfar_tile_overhead = 1024;

/// Noise exceeds `factor` times the cell of that rank with a chance that is the product of n / (n + factor), over the
/// `rank` numbers n from `count` down. Its logarithm is convex, so Newton's steps rise to the root from below.
double ordered_factor(std::int64_t count, std::int64_t rank, double pfa) {
  const std::int64_t lowest = count - rank + 1;
  double factor = static_cast<double>(lowest) * std::expm1(-std::log(pfa) / static_cast<double>(rank));
  for (double step = factor; step > 1e-9 * factor; factor += step) {
    double excess = -std::log(pfa);
    double slope = 0;
    for (std::int64_t n = lowest; n <= count; ++n) {
      excess -= std::log1p(factor / static_cast<double>(n));
      slope += 1 / (static_cast<double>(n) + factor);
    }
    step = excess / slope;
  }
  return factor;
}

/// A cell exceeds t times the sum of its training cells with a chance that is the sum of the first `looks` terms of a
/// negative binomial distribution. The logarithm of that is concave in log t, so Newton's steps fall to the root from
/// above.
double mean_factor(std::int64_t count, std::int64_t looks, double pfa) {
  const auto cells = static_cast<double>(count);
  if (looks == 1) return cells * std::expm1(-std::log(pfa) / cells);
  const auto last = static_cast<double>(looks);
  const double powers = cells * last;
  double log_choices = 0;
  for (std::int64_t k = 0; k < looks; ++k)
    log_choices += std::log((powers + static_cast<double>(k)) / static_cast<double>(k + 1));
  double t = std::expm1(std::max(-std::log(pfa), 2.0) / cells);
  for (double step = 1; step > 1e-12; t *= std::exp(-step)) {
    const double odds = t / (1 + t);
    // The sum, as a multiple of the term that follows it.
    double sum = 0;
    for (std::int64_t k = 0; k < looks; ++k)
      sum = (sum + 1) * static_cast<double>(k + 1) / ((powers + static_cast<double>(k)) * odds);
    const double log_chance = std::log(sum) + log_choices + last * std::log(odds) - powers * std::log1p(t);
    step = (std::log(pfa) - log_chance) * sum / last;
  }
  return cells * t;
}

}  // namespace

std::vector<double> factors_for_pfa(const CfarWindow& window, double pfa, std::int64_t looks) {
  std::vector<double> factors(window.most_cells() + 1);
  for (std::int64_t count = 1; count < std::ssize(factors); ++count) {
    factors[count] =
        window.order > 0 ? ordered_factor(count, window.rank_among(count), pfa) : mean_factor(count, looks, pfa);
  }
  return factors;
}

double least_factor(const CfarWindow& window, const std::vector<double>& factors) {
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t count = 1; count < std::ssize(factors); ++count)
    least = std::min(least, factors[count] / static_cast<double>(window.order > 0 ? 1 : count));
  return least;
}

std::optional<CfarTileShape> best_cfar_tile(const CfarWindow& window, int lanes, std::int64_t max_values) {
  if (std::max(window.rows.reach(), window.columns.reach()) > max_values) return std::nullopt;
  std::optional<CfarTileShape> best;
  std::int64_t least_work = 0;
  for (int columns = lanes; columns <= max_cfar_tile_cells; columns *= 2) {
    for (int rows = 1; rows * columns <= max_cfar_tile_cells; rows *= 2) {
      const CfarTileShape shape{rows,
                                columns,
                                static_cast<int>(window.rows.guard),
                                static_cast<int>(window.rows.reach()),
                                static_cast<int>(window.columns.guard),
                                static_cast<int>(window.columns.reach()),
                                lanes,
                                window.order > 0};
      if (shape.values() > max_values) break;
      // A short row is read at the cost of a whole line of the cache.
      const std::int64_t work = shape.tiles(window, window.rows.length * window.columns.length) *
                                (shape.values() + std::int64_t{16} * shape.height() + cfar_tile_overhead);
      if (best && work >= least_work) continue;
      best = shape;
      least_work = work;
    }
  }
  return best;
}

}  // namespace millrace
