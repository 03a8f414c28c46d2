#include "report/recording_report.hpp"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "report/columns.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

using Json = nlohmann::ordered_json;

std::string utc(std::int64_t ns) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(ns));
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z", fmt::gmtime(seconds.count()),
                     (std::chrono::nanoseconds(ns) - seconds).count());
}

Json known(bool is_known, const Json& value) { return is_known ? value : Json(); }

Json describe(const PlannedStage& source, const Stream& stream) {
  Json all{{"format", nullptr},
           {"dtype", text(stream.dtype)},
           {"shape", stream.shape()},
           {"frames", known(stream.frames >= 0, stream.frames)},
           {"sample_rate", known(stream.frame_rate > 0, stream.frame_rate)},
           {"duration_s",
            known(stream.frames >= 0 && stream.frame_rate > 0, static_cast<double>(stream.frames) / stream.frame_rate)},
           {"center_frequency", known(stream.center_frequency != 0, stream.center_frequency)},
           {"sideband", stream.sideband == MR_LOWER_SIDEBAND ? "lower" : "upper"},
           {"start_time", known(stream.start_ns != 0, utc(stream.start_ns))}};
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

std::string show(const std::string& name, const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_array()) return to_string(value.get<Shape>());
  if (value.is_number_integer()) return value.dump();
  return name == "duration_s" ? fmt::format("{:.9g} s", value.get<double>())
                              : with_prefix(value.get<double>(), "Hz", 12);
}

}  // namespace

std::string recording_table(const PlannedStage& source, const Stream& stream) {
  const Json all = describe(source, stream);
  std::vector<Strings> rows;
  for (const auto& [name, value] : all.items())
    rows.push_back({name == "duration_s" ? "duration" : name, show(name, value)});
  return columns(rows, "ll");
}

std::string recording_json(const PlannedStage& source, const Stream& stream) {
  return describe(source, stream).dump(2) + '\n';
}

}  // namespace millrace
