#include "shape/reshaped_axes.hpp"

#include <numeric>
#include <span>

#include "lib/dsp/axis_numbers.hpp"
#include "lib/dsp/center_frequency.hpp"

namespace millrace {
namespace {

/// Each element's number is worked out, so larger groups of axes are left without.
constexpr std::int64_t max_numbered_elements = 1 << 24;

std::string unit_name(const Axis& axis) {
  return axis.scale.unit == MR_UNIT_HERTZ ? "Hz" : axis.scale.unit == MR_UNIT_SECONDS ? "s" : axis.unit;
}

/// For each element of these axes, in C order, the sum of its numbers on them.
std::vector<double> summed_numbers(std::span<const Axis> axes) {
  std::vector<double> sums{0};
  for (const Axis& axis : axes) {
    std::vector<double> finer;
    for (const double sum : sums) {
      for (std::int64_t i = 0; i < axis.length; ++i) finer.push_back(sum + number_at(axis, i));
    }
    sums = std::move(finer);
  }
  return sums;
}

/// An axis with the name and unit of `like`.
Axis axis_of(std::vector<double> numbers, const Axis& like) {
  const std::string unit = unit_name(like);
  Axis axis{std::ssize(numbers), {0, 1, 0, MR_UNIT_LISTED, 0}, like.name, unit};
  if (const std::optional<mr_scale> scale = detail::scale_through(numbers, 0, unit == "Hz")) {
    axis.scale = *scale;
    axis.scale.unit = is_frequency(like) ? MR_UNIT_HERTZ : unit == "s" ? MR_UNIT_SECONDS : MR_UNIT_OTHER;
  } else {
    axis.values = std::move(numbers);
  }
  return axis;
}

/// The axes that stand for the same numbers as `from`; none if there are no such.
std::vector<Axis> renumbered(const std::vector<Axis>& from, const Shape& lengths) {
  const Axis& like = from.front();
  const std::int64_t elements = std::reduce(lengths.begin(), lengths.end(), std::int64_t{1}, std::multiplies());
  const auto is_alike = [&](const Axis& axis) {
    return has_numbers(axis) && unit_name(axis) == unit_name(like) && is_frequency(axis) == is_frequency(like);
  };
  if (elements > max_numbered_elements || !std::ranges::all_of(from, is_alike)) return {};
  const std::vector<double> wanted = summed_numbers(from);

  std::vector<Axis> axes(lengths.size());
  double rest = wanted[0];  // What the later axes leave of the first element's number.
  for (std::int64_t k = std::ssize(lengths) - 1, stride = 1; k >= 0; stride *= lengths[k--]) {
    std::vector<double> numbers;
    for (std::int64_t i = 0; i < lengths[k]; ++i) numbers.push_back(wanted[i * stride] - wanted[0]);
    // Bins count from the middle of their channel, and anything else from its start.
    const double first = k == 0 ? rest : is_frequency(like) ? -numbers.back() / 2 : 0;
    for (double& number : numbers) number += first;
    rest -= first;
    axes[k] = axis_of(std::move(numbers), like);
    if (is_frequency(axes[k]) != is_frequency(like)) return {};
  }
  const auto [low, high] = std::ranges::minmax(wanted);
  const double slack = 1e-12 * std::max(std::abs(low), std::abs(high));
  const auto is_near = [&](double a, double b) { return std::abs(a - b) <= slack; };
  return std::ranges::equal(summed_numbers(axes), wanted, is_near) ? axes : std::vector<Axis>{};
}

}  // namespace

void reshape_axes(Stream& stream, const Shape& shape) {
  Stream out = stream;
  out.reshape(shape);
  std::vector<int> dropped;  // Axes of length 1, the last first.
  bool has_lost_frequencies = false;
  // A group of axes is closed as soon as it has as many elements on both sides.
  std::vector<Axis> from;
  std::vector<int> to;
  for (int i = 0, k = 0; i < stream.rank() || k < out.rank();) {
    const std::int64_t given = i < stream.rank() ? stream.axes[i].length : 0;
    const std::int64_t made = k < out.rank() ? shape[k] : 0;
    if (from.empty() && given == made) {
      out.axes[k++] = stream.axes[i++];
    } else if (given == 1) {
      dropped.insert(dropped.begin(), i++);
    } else if (made == 1) {
      ++k;
    } else if (stream.elements(0, i) <= out.elements(0, k)) {
      from.push_back(stream.axes[i++]);
    } else {
      to.push_back(k++);
    }
    if (from.empty() || stream.elements(0, i) != out.elements(0, k)) continue;
    Shape lengths;
    for (const int axis : to) lengths.push_back(shape[axis]);
    const std::vector<Axis> axes = renumbered(from, lengths);
    for (std::size_t at = 0; at < axes.size(); ++at) out.axes[to[at]] = axes[at];
    has_lost_frequencies |= axes.empty() && std::ranges::any_of(from, is_frequency);
    from.clear();
    to.clear();
  }
  for (const int index : dropped) remove_axis(stream, index);
  stream.axes = out.axes;
  // The frequencies on any other axis were only a part of each element's.
  for (Axis& axis : stream.axes) {
    if (has_lost_frequencies && is_frequency(axis)) axis = {axis.length, {}, axis.name};
  }
}

}  // namespace millrace
