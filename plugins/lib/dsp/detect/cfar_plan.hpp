// What is worked out for a CfarWindow before samples flow: its factors, and its tiles.
#pragma once

#include <optional>
#include <vector>

#include "lib/dsp/detect/cfar_tile.hpp"

namespace millrace {

/// For each number of training cells, the factor that noise exceeds with the chance `pfa`. Each cell is the mean of
/// `looks` exponential values, which for an ordered statistic must be 1.
std::vector<double> factors_for_pfa(const CfarWindow& window, double pfa, std::int64_t looks = 1);

/// See CfarWindow::least_factor.
double least_factor(const CfarWindow& window, const std::vector<double>& factors);

/// The tile that takes the least work. Nothing if none fits in `max_values`.
std::optional<CfarTileShape> best_cfar_tile(const CfarWindow& window, int lanes, std::int64_t max_values);

}  // namespace millrace
