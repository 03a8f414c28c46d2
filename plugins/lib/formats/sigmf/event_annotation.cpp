#include "lib/formats/sigmf/event_annotation.hpp"

#include <algorithm>
#include <millrace/stage/events.hpp>
#include <numeric>

#include "lib/description/axis_columns.hpp"
#include "lib/dsp/frequency_axis.hpp"
#include "lib/formats/text/written_text.hpp"

namespace millrace {
namespace {

/// SigMF allows no higher frequency.
constexpr double max_edge_hz = 1e12;

/// Of listed values, the least distance between neighbours.
double cell_width(const Axis& axis) {
  if (axis.values.empty()) return axis.scale.step;
  std::vector<double> values = axis.values;
  std::ranges::sort(values);
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  return values.size() > 1 ? *std::min_element(values.begin() + 1, values.end()) : 0;
}

}  // namespace

EventAnnotationMaker::EventAnnotationMaker(const Stream& events)
    : time_(find_column(events, "time").value_or(0)), duration_(find_column(events, "duration")) {
  if (events.searched) frame_s_ = 1 / events.searched->frame_rate;
  for (const std::string& name : event_columns(events))
    keys_.push_back(text(keys_.empty() ? "{" : ", ", json_key(name), " "));
  find_bands(events);
}

void EventAnnotationMaker::find_bands(const Stream& events) {
  const auto add = [&](const AxisColumns& names, double cell) {
    const std::optional<int> low = find_column(events, names.low);
    const std::optional<int> high = find_column(events, names.high);
    if (low && high) bands_.push_back({*low, *high, std::abs(cell) / 2});
    return low && high;
  };
  const Stream searched = events.searched ? *events.searched : Stream{};
  const std::vector<AxisColumns> columns = axis_columns(searched);
  for (int i = 0; i < searched.rank(); ++i) {
    const Axis& axis = searched.axes[i];
    if (!has_frequency_values(axis)) continue;
    if (add(columns[i], cell_width(axis))) continue;
    bands_.clear();
    break;
  }
  if (!bands_.empty()) {
    // A cell is as wide as the finest of the axes says.
    const double finest = std::ranges::min(bands_, {}, &Band::half_cell).half_cell;
    for (Band& band : bands_) band.half_cell = &band == bands_.data() ? finest : 0;
    return;
  }
  // Another stage's events may state their edges. Along an axis that has no frequencies, these would be indices.
  const auto has_indices = [](const Axis& axis) { return axis.name == "frequency" && !has_frequency_values(axis); };
  if (std::ranges::none_of(searched.axes, has_indices)) add({"", "frequency_low", "frequency_high"}, 0);
}

TimedAnnotation EventAnnotationMaker::make(std::span<const double> row, double later_s) const {
  const double duration = duration_ ? row[*duration_] : frame_s_;
  const double begin = row[time_] + later_s;
  TimedAnnotation made{begin, duration > 0 ? begin + duration : begin, R"(, "core:label": "event")",
                       std::ssize(row) + 4};
  double low = 0;
  double high = 0;
  for (const Band& band : bands_) {
    low += row[band.low] - band.half_cell;
    high += row[band.high] + band.half_cell;
  }
  // SigMF has no way to state a band that passes round the end of its axis.
  const bool wraps = std::ranges::any_of(bands_, [&](const Band& band) { return row[band.low] > row[band.high]; });
  if (!bands_.empty() && !wraps && std::abs(low) <= max_edge_hz && std::abs(high) <= max_edge_hz) {
    append_number(made.fields += R"(, "core:freq_lower_edge": )", low);
    append_number(made.fields += R"(, "core:freq_upper_edge": )", high);
  }
  made.fields += R"(, "millrace:event": )";
  for (std::size_t column = 0; column < row.size(); ++column) {
    made.fields += keys_[column];
    std::isfinite(row[column]) ? append_number(made.fields, row[column]) : void(made.fields += "null");
  }
  made.fields += '}';
  return made;
}

}  // namespace millrace
