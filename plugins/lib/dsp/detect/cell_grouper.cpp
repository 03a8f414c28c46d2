#include "lib/dsp/detect/cell_grouper.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>
#include <utility>

namespace millrace {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

std::int32_t place_of(const GroupingAxis& axis, std::int64_t index) {
  return axis.places.empty() ? static_cast<std::int32_t>(index) : axis.places[index];
}

bool is_higher(double value, double other) { return value > other || (std::isnan(other) && !std::isnan(value)); }

/// A frame may have more groups than the cache holds.
template <class T>
void prefetch(const T& object) {
  for (std::size_t at = 0; at < sizeof object; at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + at);
}

std::uint64_t bit_of(std::int64_t cell) { return std::uint64_t{1} << (cell & 63); }

}  // namespace

std::int64_t GroupingAxis::extent() const {
  return places.empty() ? length : std::int64_t{std::ranges::max(places)} + 1;
}

CellGrouper::Grid::Grid(const std::vector<GroupingAxis>& axes) {
  for (auto axis = std::ssize(axes) - 1; axis >= 0; --axis) {
    const std::int64_t extent = axes[axis].extent();
    strides[axis] = cells;
    reaches[axis] = std::min(axes[axis].reach, extent - 1);
    periods[axis] = axes[axis].wraps ? extent : 0;
    origin += reaches[axis] * cells;
    cells *= extent + (axis > 0 ? reaches[axis] : 0);
  }
  cells += 2 * origin;
}

CellGrouper::CellGrouper(GroupingRules rules, Sink sink)
    : rules_(std::move(rules)),
      sink_(std::move(sink)),
      grid_(rules_.axes),
      cells_(grid_.cells),
      may_be_recent_(grid_.cells / 64 + 2) {
  if (rules_.axes.empty()) rules_.axes.emplace_back();
  last_axis_ = static_cast<int>(rules_.axes.size()) - 1;
  wraps_ = std::ranges::any_of(rules_.axes, &GroupingAxis::wraps);
  list_near_rows(near_rows_, false);
  find_row(0);
}

std::int64_t CellGrouper::bytes_for(const GroupingRules& rules) {
  return Grid(rules.axes).cells * std::int64_t{sizeof(Cell) + 1} + rules.max_held * std::int64_t{sizeof(Node)};
}

/// Times are rounded, so two that differ by no more than this are the same.
double CellGrouper::slack_at(double time) const { return 1e-6 * rules_.frame_period + 1e-15 * std::abs(time); }

/// Whether the oldest group does not meet the rules, and holds back one that does and that began by this time.
bool CellGrouper::holds_back_since(double time) const {
  const auto found = std::ranges::find_if(
      held_, [&](const Node& node) { return node.group.first_time > time || meets_rules(node.group); });
  return found != held_.end() && found != held_.begin() && found->group.first_time <= time;
}

void CellGrouper::add(double time, std::int64_t index, double value) {
  const GroupingAxis& axis = rules_.axes[last_axis_];
  CellGroup& run = run_.group;
  if (time != run.first_time || run_.places.empty()) {
    end_run();
    if (time < now_ - slack_at(time)) end_all();
    advance(time);
  }
  if (index < run_.row_index || index >= run_.row_index + axis.length) {
    end_run();
    find_row(index);
  }
  const std::int32_t place = place_of(axis, index - run_.row_index);
  prefetch(cells_[run_.row_cell + place]);
  if (place <= run.high[last_axis_] || place - run.high[last_axis_] > axis.reach) end_run();
  if (run_.places.empty()) {
    run.first_time = run.last_time = run.peak_time = time;
    run.low[last_axis_] = place;
  }
  if (run_.places.empty() || is_higher(value, run.peak_value)) {
    run.peak_value = value;
    run.peak[last_axis_] = place;
  }
  run.high[last_axis_] = place;
  run_.places.push_back(place);
}

void CellGrouper::find_row(std::int64_t index) {
  CellGroup& run = run_.group;
  std::int64_t row = last_axis_ > 0 ? index / rules_.axes[last_axis_].length : 0;
  run_.row_index = row * rules_.axes[last_axis_].length;
  run_.row_cell = grid_.origin;
  for (int axis = last_axis_ - 1; axis >= 0; --axis) {
    const std::int64_t outer = axis > 0 ? row / rules_.axes[axis].length : 0;
    const std::int32_t place = place_of(rules_.axes[axis], row - outer * rules_.axes[axis].length);
    run.peak[axis] = run.low[axis] = run.high[axis] = place;
    run_.row_cell += place * grid_.strides[axis];
    row = outer;
  }
  if (!wraps_) return;
  run_.has_rows_round_an_end = false;
  for (int axis = 0; axis < last_axis_; ++axis) {
    const std::int64_t period = grid_.periods[axis];
    const std::int64_t to_end = std::min<std::int64_t>(run.peak[axis], period - 1 - run.peak[axis]);
    run_.has_rows_round_an_end |= period > 0 && to_end < grid_.reaches[axis];
  }
  if (run_.has_rows_round_an_end) list_near_rows(wrapped_rows_, true);
}

/// With `wraps`, they are those of the run's row.
void CellGrouper::list_near_rows(std::vector<std::int64_t>& rows, bool wraps) const {
  rows.assign(1, 0);
  for (int axis = 0; axis < last_axis_; ++axis) {
    const std::int64_t period = wraps ? grid_.periods[axis] : 0;
    const std::int64_t place = run_.group.peak[axis];
    const std::size_t count = rows.size();
    for (std::int64_t step = -grid_.reaches[axis]; step <= grid_.reaches[axis]; ++step) {
      const std::int64_t away = period > 0 ? (place + step + period) % period - place : step;
      for (std::size_t i = 0; i < count && step != 0; ++i) rows.push_back(rows[i] + away * grid_.strides[axis]);
    }
  }
}

void CellGrouper::end_run() {
  if (run_.places.empty()) return;
  run_.group.count = std::ssize(run_.places);
  run_.joined = nullptr;
  join_neighbours();
  if (run_.joined != nullptr) absorb(run_.joined->group, run_.group);
  Node& node = run_.joined != nullptr ? *run_.joined : begin_group();
  node.follows_weak_cut |= std::exchange(run_.follows_weak_cut, false);
  touch(node);
  for (const std::int32_t place : run_.places) {
    const std::int64_t cell = run_.row_cell + place;
    cells_[cell] = {run_.group.first_time, &node};
    may_be_recent_[cell >> 6] |= bit_of(cell);
  }
  run_.places.clear();
  if (std::ssize(held_) > rules_.max_held) end_group(held_.front(), State::cut);
}

void CellGrouper::join_neighbours() {
  const std::vector<std::int64_t>& rows = run_.has_rows_round_an_end ? wrapped_rows_ : near_rows_;
  const std::int64_t low = run_.group.low[last_axis_] - grid_.reaches[last_axis_];
  const std::int64_t high = run_.group.high[last_axis_] + grid_.reaches[last_axis_];
  join_places(rows, low, high);
  const std::int64_t period = grid_.periods[last_axis_];
  if (period > 0 && low < 0) join_places(rows, low + period, period - 1);
  if (period > 0 && high >= period) join_places(rows, 0, high - period);
}

/// Joins the run to the recent cells of these rows that lie from `low` to `high` along the last axis.
inline void CellGrouper::join_places(const std::vector<std::int64_t>& rows, std::int64_t low, std::int64_t high) {
  const std::int64_t reach = grid_.reaches[last_axis_];
  const std::int64_t last = run_.row_cell + high;
  // Recent cells within reach of one that has been joined are in its group.
  const std::uint64_t beyond_reach = reach < 63 ? ~std::uint64_t{1} << reach : 0;
  const std::uint64_t* const words = may_be_recent_.data();
  for (std::int64_t first = run_.row_cell + low; first <= last; first += 64) {
    const std::uint64_t mask = ~std::uint64_t{0} >> (63 - std::min<std::int64_t>(last - first, 63));
    for (const std::int64_t row : rows) {
      const std::int64_t at = first + row;
      std::uint64_t bits = (words[at >> 6] >> (at & 63) | words[(at >> 6) + 1] << 1 << (~at & 63)) & mask;
      while (bits != 0) {
        const int bit = std::countr_zero(bits);
        bits &= join_cell(at + bit) ? beyond_reach << bit : bits - 1;
      }
    }
  }
}

/// False if the cell is no longer recent, or its group has been cut.
inline bool CellGrouper::join_cell(std::int64_t at) {
  Cell& cell = cells_[at];
  if (cell.time >= recent_from_) {
    while (cell.node->state == State::merged) cell.node = cell.node->parent;
    if (cell.node->state == State::open) {
      if (cell.node != run_.joined) join(*cell.node);
      return true;
    }
    if (std::exchange(cell.node->state, State::cut_and_counted) == State::cut) {
      run_.follows_weak_cut |= !is_strong(cell.node->group);
      groups_cut_ += is_strong(cell.node->group) ? 1 : 0;
    }
  }
  may_be_recent_[at >> 6] &= ~bit_of(at);
  return false;
}

/// The older of two groups takes in the younger, and so keeps its place in the order.
void CellGrouper::join(Node& node) {
  Node* const other = std::exchange(run_.joined, &node);
  // Round a ring, only the run tells on which side of each other two groups meet.
  if (wraps_) widen(node.group, run_.group);
  if (other == nullptr) return;
  const auto [older, younger] = other->number < node.number ? std::pair(other, &node) : std::pair(&node, other);
  absorb(older->group, younger->group);
  older->follows_weak_cut |= younger->follows_weak_cut;
  younger->state = State::merged;
  younger->parent = run_.joined = older;
  // A node must outlast those that lead to it.
  touch(*younger);
  stop_holding(*younger);
}

/// The two are within reach of each other. Until a group is given, its `high` counts on past the end of a ring.
inline void CellGrouper::widen(CellGroup& group, const CellGroup& other) const {
  for (int axis = 0; axis <= last_axis_; ++axis) {
    const std::int64_t period = grid_.periods[axis];
    if (period == 0) {
      group.low[axis] = std::min(group.low[axis], other.low[axis]);
      group.high[axis] = std::max(group.high[axis], other.high[axis]);
      continue;
    }
    std::int64_t turn = 0;
    if (other.low[axis] > group.high[axis] + grid_.reaches[axis]) turn = -period;
    if (other.high[axis] < group.low[axis] - grid_.reaches[axis]) turn = period;
    const std::int64_t low = std::min<std::int64_t>(group.low[axis], other.low[axis] + turn);
    const std::int64_t high = std::max<std::int64_t>(group.high[axis], other.high[axis] + turn);
    group.low[axis] = static_cast<std::int32_t>(low < 0 ? low + period : low);
    group.high[axis] = static_cast<std::int32_t>(group.low[axis] + std::min(high - low, period));
  }
}

void CellGrouper::absorb(CellGroup& group, const CellGroup& other) const {
  group.count += other.count;
  widen(group, other);
  if (is_higher(group.peak_value, other.peak_value)) return;
  if (!is_higher(other.peak_value, group.peak_value) &&
      std::tie(group.peak_time, group.peak) <= std::tie(other.peak_time, other.peak))
    return;
  group.peak_time = other.peak_time;
  group.peak_value = other.peak_value;
  group.peak = other.peak;
}

CellGrouper::Node& CellGrouper::begin_group() {
  if (free_.empty()) free_.push_back(&nodes_.emplace_back());
  Node& node = *free_.back();
  free_.pop_back();
  if (free_.size() > 2) prefetch(*free_[free_.size() - 3]);
  node.state = State::open;
  node.follows_weak_cut = false;
  node.number = groups_begun_++;
  node.group = run_.group;
  recent_.push_back(node);
  held_.push_back(node);
  return node;
}

/// The node has a cell in the run's frame.
void CellGrouper::touch(Node& node) {
  if (node.group.last_time >= run_.group.first_time) return;
  node.group.last_time = run_.group.first_time;
  recent_.splice(recent_.end(), recent_, recent_.iterator_to(node));
}

void CellGrouper::advance(double time) {
  if (time <= now_) return;
  const double slack = slack_at(time);
  // More cells of the run's frame may come.
  if (!run_.places.empty() && time <= run_.group.first_time + slack) return;
  end_run();
  now_ = time;
  expire_before(recent_from_ = time - rules_.gap.value_or(rules_.frame_period) - slack);
  const double begun_before = time - std::max(rules_.max_duration - rules_.frame_period, 0.0) - slack;
  while (!held_.empty() && held_.front().group.first_time < begun_before) end_group(held_.front(), State::cut);
  while (holds_back_since(time - rules_.max_hold + slack)) end_group(held_.front(), State::cut);
}

void CellGrouper::expire_before(double time) {
  while (!recent_.empty() && recent_.front().group.last_time < time) {
    Node& node = recent_.front();
    recent_.pop_front();
    if (recent_.size() > 1) prefetch(*std::next(recent_.begin()));
    if (!node.held.is_linked()) free_.push_back(&node);
    if (node.state != State::open) continue;
    if (node.group.count == 1) {
      // Most groups of noise are one cell, which no later run then has to fetch from the grid.
      std::int64_t cell = grid_.origin;
      for (int axis = 0; axis <= last_axis_; ++axis) cell += node.group.peak[axis] * grid_.strides[axis];
      may_be_recent_[cell >> 6] &= ~bit_of(cell);
    }
    end_group(node, State::complete);
  }
}

/// Afterwards, the first group that is held is an open one.
void CellGrouper::end_group(Node& node, State state) {
  node.state = state;
  if (node.follows_weak_cut && is_strong(node.group)) ++groups_cut_;
  if (!meets_rules(node.group)) stop_holding(node);
  while (!held_.empty() && held_.front().state != State::open) {
    give(held_.front().group);
    stop_holding(held_.front());
  }
}

void CellGrouper::give(CellGroup& group) const {
  for (int axis = 0; wraps_ && axis <= last_axis_; ++axis) {
    const auto period = static_cast<std::int32_t>(grid_.periods[axis]);
    if (period == 0) continue;
    const bool is_all_round = group.high[axis] - group.low[axis] + grid_.reaches[axis] >= period;
    if (is_all_round) group.low[axis] = 0;
    if (group.high[axis] >= period) group.high[axis] -= period;
    if (is_all_round) group.high[axis] = period - 1;
  }
  sink_(group);
}

void CellGrouper::stop_holding(Node& node) {
  held_.erase(held_.iterator_to(node));
  if (!node.recent.is_linked()) free_.push_back(&node);
}

void CellGrouper::end_all() {
  end_run();
  expire_before(endless);
  std::ranges::fill(may_be_recent_, 0);
  now_ = recent_from_ = -endless;
}

void CellGrouper::set_frame_period(double period) {
  end_all();
  rules_.frame_period = period;
}

double CellGrouper::duration_of(const CellGroup& group) const {
  const double duration = group.last_time - group.first_time + rules_.frame_period;
  if (group.last_time == group.first_time) return duration;
  // A whole number of frames is given without the rounding errors of the two times.
  const double rate = 1 / rules_.frame_period;
  const double whole = std::rint(duration * rate) / rate;
  return std::abs(whole - duration) <= slack_at(group.last_time) ? whole : duration;
}

double CellGrouper::earliest_held() const {
  if (!held_.empty()) return held_.front().group.first_time;
  return run_.places.empty() ? endless : run_.group.first_time;
}

const CellGroup* CellGrouper::earliest_if_certain() const {
  return !held_.empty() && meets_rules(held_.front().group) ? &held_.front().group : nullptr;
}

}  // namespace millrace
