#include "report/recording_report.hpp"

#include <fmt/chrono.h>

#include "report/json.hpp"
#include "report/printable.hpp"
#include "report/table.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

std::string utc_text(std::int64_t ns) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(ns));
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z", fmt::gmtime(seconds.count()),
                     (std::chrono::nanoseconds(ns) - seconds).count());
}

Json value_or_null(bool is_known, const Json& value) { return is_known ? value : Json(); }

Json recording_object(const PlannedStage& source, const Stream& stream) {
  Json all{{"format", nullptr},
           {"dtype", text(stream.dtype)},
           {"shape", stream.shape()},
           {"frames", value_or_null(stream.frames >= 0, stream.frames)},
           {"sample_rate", value_or_null(stream.frame_rate > 0, stream.frame_rate)},
           {"duration_s", value_or_null(stream.frames >= 0 && stream.frame_rate > 0,
                                        static_cast<double>(stream.frames) / stream.frame_rate)},
           {"center_frequency", value_or_null(stream.center_frequency != 0, stream.center_frequency)},
           {"sideband", stream.sideband == MR_LOWER_SIDEBAND ? "lower" : "upper"},
           {"start_time", value_or_null(stream.start_ns != 0, utc_text(stream.start_ns))}};
  for (const Axis& axis : stream.axes) {
    if (axis.scale.unit != MR_UNIT_HERTZ) continue;
    all["first_channel"] = stream.center_frequency + axis.scale.origin;
    all["channel_spacing"] = axis.scale.step;
  }
  for (const auto& [name, value] : source.facts) {
    const Json count = Json::parse(value, nullptr, false);
    all[as_utf8(name)] = count.is_number_unsigned() ? count : Json(as_utf8(value));
  }
  return all;
}

std::string recording_field_text(const std::string& name, const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_array()) return to_string(value.get<Shape>());
  if (value.is_number_integer()) return value.dump();
  return name == "duration_s" ? fmt::format("{:.9g} s", value.get<double>())
                              : with_prefix(value.get<double>(), "Hz", 12);
}

}  // namespace

std::string recording_table(const PlannedStage& source, const Stream& stream) {
  const Json all = recording_object(source, stream);
  std::vector<Strings> rows;
  for (const auto& [name, value] : all.items())
    rows.push_back({name == "duration_s" ? "duration" : name, recording_field_text(name, value)});
  return format_table(rows, "ll");
}

std::string recording_json(const PlannedStage& source, const Stream& stream) {
  return json_document(recording_object(source, stream));
}

}  // namespace millrace
