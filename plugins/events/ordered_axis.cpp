#include "events/ordered_axis.hpp"

#include <algorithm>
#include <numeric>

#include "lib/dsp/axis_numbers.hpp"

namespace millrace {

OrderedAxis::OrderedAxis(const Axis& axis, std::int64_t reach, bool is_ring)
    : grouping_{axis.length, reach, {}, is_ring}, numbers_(axis.length), unit_(axis.scale.unit) {
  for (std::int64_t i = 0; i < axis.length; ++i)
    numbers_[i] = has_numbers(axis) ? number_at(axis, i) : static_cast<double>(i);
  // Places rise with the indices as far as they can, since cells are quickest to join in runs.
  const bool is_listed = !axis.values.empty();
  const double sign =
      (is_listed ? numbers_.front() > numbers_.back() : has_numbers(axis) && axis.scale.step < 0) ? -1 : 1;
  const bool wraps = !is_ring && has_numbers(axis) && turns_of(axis.scale, 0) != turns_of(axis.scale, axis.length - 1);
  if (!wraps && std::ranges::is_sorted(numbers_, {}, [&](double number) { return sign * number; })) return;

  std::vector<std::int32_t> order(axis.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t index) { return sign * numbers_[index]; });
  std::vector<double> placed;
  grouping_.places.resize(axis.length);
  for (const std::int32_t index : order) {
    // Bins that a slice has left out keep their neighbours apart.
    const double steps = wraps && !placed.empty() ? std::round((numbers_[index] - placed.back()) / axis.scale.step) : 1;
    placed.insert(placed.end(), std::llround(std::clamp(steps, 1.0, static_cast<double>(reach + 1))), numbers_[index]);
    grouping_.places[index] = static_cast<std::int32_t>(placed.size() - 1);
  }
  numbers_ = std::move(placed);
}

void OrderedAxis::tune(double rate_ratio, double center) {
  if (unit_ == MR_UNIT_HERTZ) stretch_ = rate_ratio;
  if (unit_ == MR_UNIT_SECONDS) stretch_ = 1 / rate_ratio;
  center_ = center;
}

}  // namespace millrace
