#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "lib/dsp/detect/cfar_plan.hpp"

namespace millrace {
namespace {

/// With the tiles and threads that a GPU has.
std::vector<int> flags_of_gpu_tiles(const CfarWindow& window, const std::vector<float>& cells) {
  constexpr int threads = 256;
  std::vector<int> flags(cells.size());
  const auto shape = best_cfar_tile(window, 1, 12 << 10);
  for (std::int64_t index = 0; shape && index < shape->tiles(window, std::ssize(cells)); ++index) {
    std::vector<float> memory(shape->values(), NAN);
    const CfarTile<float, 1> tile(window, *shape, memory.data(), index);
    for (int thread = 0; thread < threads; ++thread) tile.load(Detector{}, cells.data(), thread, threads);
    for (int thread = 0; thread < threads; ++thread) tile.sum_columns(thread, threads);
    for (int thread = 0; thread < threads; ++thread)
      tile.search(cells.data(), thread, threads, [&](std::int64_t i) { ++flags.at(i); });
  }
  return flags;
}

TEST(CfarTile, TheTilesOfAGpuFindWhatEachCellAloneDoes) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution<std::int64_t>(low, high)(random); };
  for (int trial = 0; trial < 24; ++trial) {
    CfarWindow window;
    window.columns = {draw(10, 150), draw(1, 2), draw(0, 2), draw(1, 5)};
    window.rows = {draw(10, 70), window.columns.length * window.columns.stride * draw(1, 2), draw(0, 1), draw(0, 2)};
    for (CfarAxis* axis : {&window.rows, &window.columns})
      axis->wraps = 2 * axis->reach() < axis->length && draw(0, 1) == 1;
    window.full_count = window.most_cells();
    window.order = trial % 2 == 0 ? 0 : draw(1, static_cast<int>(window.full_count));
    const std::vector<double> factors = factors_for_pfa(window, 0.05);
    window.factors = factors.data();
    window.least_factor = least_factor(window, factors);
    std::vector<float> cells(2 * window.rows.length * window.rows.stride);
    for (float& cell : cells) cell = std::exponential_distribution<float>()(random);
    std::vector<int> expected(cells.size());
    for (std::int64_t i = 0; i < std::ssize(cells); ++i)
      expected[i] = exceeds_untiled(Detector{}, window, cells.data(), i) ? 1 : 0;
    EXPECT_GT(std::ranges::count(expected, 1), 0);
    EXPECT_EQ(flags_of_gpu_tiles(window, cells), expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace millrace
