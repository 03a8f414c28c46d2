#include "lib/dsp/detect/cell_grouper.hpp"

#include <numeric>

#include "reference.hpp"

namespace millrace {
namespace {

struct Hit {
  double time;
  std::int64_t index;
  double value;
};

using GroupRow = std::vector<double>;

GroupRow row_of(const CellGroup& group, std::size_t rank) {
  GroupRow row{group.first_time, group.last_time, group.peak_time, group.peak_value, static_cast<double>(group.count)};
  for (std::size_t i = 0; i < rank; ++i)
    row.insert(row.end(), {1.0 * group.peak[i], 1.0 * group.low[i], 1.0 * group.high[i]});
  return row;
}

struct Grouped {
  std::vector<GroupRow> rows;
  std::int64_t cut = 0;
};

/// With a seed, time is advanced at random between the hits, as blocks of any size would do.
Grouped grouped(const GroupingRules& rules, const std::vector<Hit>& hits, unsigned seed = 0) {
  Grouped found;
  double settled = -1;
  CellGrouper grouper(rules, [&](const CellGroup& group) {
    EXPECT_GE(group.first_time, settled);
    found.rows.push_back(row_of(group, rules.axes.size()));
  });
  std::mt19937 random(seed);
  for (std::int64_t added = 0; const Hit& hit : hits) {
    if (seed != 0 && random() % 3 == 0) {
      const double time = hit.time - 0.5 * static_cast<double>(random() % 4);
      grouper.advance(time);
      settled = std::max(settled, std::min(time, grouper.earliest_held()));
    }
    grouper.add(hit.time, hit.index, hit.value);
    EXPECT_LE(std::ssize(found.rows), ++added);
  }
  const std::int64_t before = std::ssize(found.rows);
  grouper.end_all();
  EXPECT_LE(std::ssize(found.rows) - before, CellGrouper::most_held(rules));
  found.cut = grouper.groups_cut();
  return found;
}

CellGroup::Places places_of(const GroupingRules& rules, std::int64_t index) {
  CellGroup::Places places{};
  for (auto axis = std::ssize(rules.axes) - 1; axis >= 0; index /= rules.axes[axis--].length) {
    const GroupingAxis& own = rules.axes[axis];
    places[axis] = own.places.empty() ? static_cast<std::int32_t>(index % own.length) : own.places[index % own.length];
  }
  return places;
}

/// Along an axis that wraps, a group begins after the one gap among its places that is wider than the reach.
std::pair<std::int32_t, std::int32_t> ends_round_a_ring(const GroupingAxis& axis, std::vector<std::int32_t> places) {
  std::ranges::sort(places);
  const auto extent = static_cast<std::int32_t>(axis.extent());
  places.push_back(places.front() + extent);
  const auto gap = std::ranges::adjacent_find(
      places, [&](std::int32_t a, std::int32_t b) { return b - a > std::min<std::int64_t>(axis.reach, extent - 1); });
  return gap == places.end() ? std::pair(0, extent - 1) : std::pair(gap[1] % extent, gap[0]);
}

/// Floods out from each hit in turn, comparing it with all others.
std::vector<GroupRow> grouped_by_brute_force(const GroupingRules& rules, const std::vector<Hit>& hits) {
  std::vector<CellGroup::Places> places;
  for (const Hit& hit : hits) places.push_back(places_of(rules, hit.index));
  std::vector<std::int64_t> extents;
  for (const GroupingAxis& axis : rules.axes) extents.push_back(axis.extent());
  const auto are_neighbours = [&](std::size_t a, std::size_t b) {
    bool are = std::abs(hits[a].time - hits[b].time) <= *rules.gap;
    for (std::size_t i = 0; are && i < rules.axes.size(); ++i) {
      const GroupingAxis& axis = rules.axes[i];
      const std::int64_t apart = std::abs(places[a][i] - places[b][i]);
      are = apart <= axis.reach || (axis.wraps && extents[i] - apart <= axis.reach);
    }
    return are;
  };
  std::vector<GroupRow> rows;
  std::vector<bool> is_taken(hits.size());
  for (std::size_t first = 0; first < hits.size(); ++first) {
    if (is_taken[first]) continue;
    is_taken[first] = true;
    std::vector<std::size_t> members{first};
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (std::size_t other = first; other < hits.size(); ++other) {
        if (is_taken[other] || !are_neighbours(members[next], other)) continue;
        is_taken[other] = true;
        members.push_back(other);
      }
    }
    const std::size_t peak = std::ranges::min(
        members, {}, [&](std::size_t i) { return std::tuple(-hits[i].value, hits[i].time, places[i]); });
    CellGroup group{hits[first].time,    hits[std::ranges::max(members)].time,
                    hits[peak].time,     hits[peak].value,
                    std::ssize(members), places[peak],
                    places[peak],        places[peak]};
    for (const std::size_t i : members) {
      std::ranges::transform(group.low, places[i], group.low.begin(), std::ranges::min);
      std::ranges::transform(group.high, places[i], group.high.begin(), std::ranges::max);
    }
    for (std::size_t axis = 0; axis < rules.axes.size(); ++axis) {
      if (!rules.axes[axis].wraps) continue;
      std::vector<std::int32_t> along;
      for (const std::size_t i : members) along.push_back(places[i][axis]);
      std::tie(group.low[axis], group.high[axis]) = ends_round_a_ring(rules.axes[axis], along);
    }
    if (group.count >= rules.min_count && group.peak_value >= rules.min_value.value_or(0))
      rows.push_back(row_of(group, rules.axes.size()));
  }
  return rows;
}

struct RandomCells {
  explicit RandomCells(unsigned seed) {
    std::mt19937 random(seed);
    const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
    std::int64_t cells = 1;
    for (int rank = draw(0, 3), axis = 0; axis < rank; ++axis) {
      GroupingAxis& made = rules.axes.emplace_back(GroupingAxis{draw(1, rank == 1 ? 200 : 18 / rank), draw(0, 3)});
      cells *= made.length;
      made.wraps = seed % 2 == 0 && draw(0, 3) > 0;
      if (draw(0, 2) > 0) continue;
      made.places.resize(made.length);
      std::iota(made.places.begin(), made.places.end(), draw(0, 1));
      std::ranges::rotate(made.places, made.places.begin() + draw(0, static_cast<int>(made.length) - 1));
    }
    rules.gap = draw(0, 6) * 0.5;
    rules.min_count = draw(1, 2);
    if (draw(0, 1) == 1) rules.min_value = 3;
    const int one_in = 1 << draw(0, 7);
    for (double time = 0; hits.size() < 300; time += draw(0, 9) == 0 ? 2.5 : 1) {
      for (std::int64_t index = 0; index < cells; ++index) {
        if (draw(1, one_in) == 1) hits.push_back({time, index, 1.0 * draw(0, 5)});
      }
    }
  }

  GroupingRules rules;
  std::vector<Hit> hits;
};

TEST(CellGrouper, FindsTheGroupsThatBruteForceDoes) {
  for (unsigned seed = 1; seed <= 400; ++seed) {
    const RandomCells cells(seed);
    const std::vector<GroupRow> expected = grouped_by_brute_force(cells.rules, cells.hits);
    ASSERT_EQ(grouped(cells.rules, cells.hits).rows, expected) << "seed " << seed;
    ASSERT_EQ(grouped(cells.rules, cells.hits, seed).rows, expected) << "seed " << seed;
  }
}

TEST(CellGrouper, CutsAlikeHoweverTimeAdvancesAndLosesNoCell) {
  std::int64_t cut = 0;
  for (unsigned seed = 1; seed <= 400; ++seed) {
    RandomCells cells(seed);
    cells.rules.min_count = 1;
    cells.rules.min_value.reset();
    if (seed % 3 != 0) cells.rules.max_duration = 1 + seed % 7;
    if (seed % 3 != 1) cells.rules.max_held = 1 + seed % 11;
    const Grouped whole = grouped(cells.rules, cells.hits);
    const Grouped in_blocks = grouped(cells.rules, cells.hits, seed);
    ASSERT_EQ(std::tie(whole.rows, whole.cut), std::tie(in_blocks.rows, in_blocks.cut)) << "seed " << seed;
    double count = 0;
    for (const GroupRow& row : whole.rows) {
      count += row[4];
      ASSERT_LE(row[1] - row[0] + 1, cells.rules.max_duration);
    }
    ASSERT_EQ(count, cells.hits.size());
    cut += whole.cut;
  }
  EXPECT_GT(cut, 1000);
}

TEST(CellGrouper, CountsOnlyTheCutsThatPartNeighbours) {
  const GroupingRules rules{.axes = {}, .max_duration = 2};
  const Grouped found = grouped(rules, {{0, 0, 1}, {1, 0, 1}, {2, 0, 1}, {3, 0, 1}, {5, 0, 1}});
  EXPECT_EQ(found.rows, (std::vector<GroupRow>{{0, 1, 0, 1, 2}, {2, 3, 2, 1, 2}, {5, 5, 5, 1, 1}}));
  EXPECT_EQ(found.cut, 1);
}

TEST(CellGrouper, TakesNanForLowerThanAnyNumber) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<Hit> hits{{0, 0, nan}, {0, 1, -5}, {1, 0, nan}, {4, 1, nan}};
  GroupingRules rules{.axes = {{2}}};
  const std::vector<GroupRow> rows = grouped(rules, hits).rows;
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0], (GroupRow{0, 1, 0, -5, 3, 1, 0, 1}));
  EXPECT_TRUE(std::isnan(rows[1][3]));
  rules.min_value = -9;
  EXPECT_EQ(grouped(rules, hits).rows, std::vector<GroupRow>{rows[0]});
}

TEST(CellGrouper, StartsAfreshWhenTimeGoesBack) {
  const std::vector<Hit> hits{{5, 0, 1}, {5, 1, 2}, {9, 3, 1}, {4, 0, 1}, {5, 1, 1}};
  EXPECT_EQ(grouped({.axes = {{4}}}, hits).rows,
            (std::vector<GroupRow>{{5, 5, 5, 2, 2, 1, 0, 1}, {9, 9, 9, 1, 1, 3, 3, 3}, {4, 5, 4, 1, 2, 0, 0, 1}}));
}

}  // namespace
}  // namespace millrace
