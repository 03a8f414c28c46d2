#include "lib/description/axes_param.hpp"

#include <cctype>
#include <charconv>
#include <map>
#include <millrace/stage/axis_label.hpp>

namespace millrace {
namespace {

/// The unit of an axis. Frequencies and times are kept in hertz and seconds, whatever they are written in.
class AxisUnit {
 public:
  explicit AxisUnit(std::string written) : written_(std::move(written)), base_(written_) {
    static const std::map<std::string, std::pair<const char*, long double>> multiples{
        {"hz", {"Hz", 1}},    {"kHz", {"Hz", 1e3L}}, {"MHz", {"Hz", 1e6L}}, {"GHz", {"Hz", 1e9L}},
        {"ms", {"s", 1e-3L}}, {"us", {"s", 1e-6L}},  {"µs", {"s", 1e-6L}},  {"ns", {"s", 1e-9L}}};
    if (const auto found = multiples.find(written_); found != multiples.end()) std::tie(base_, factor_) = found->second;
  }

  const std::string& base() const { return base_; }

  /// A number, bare or with a unit. An axis with no unit takes the hertz or seconds of its first number that has them.
  std::optional<double> number(const Value& value) {
    const std::string written = value.text();
    long double bare = 0;
    const char* const first = written.data() + (written.starts_with('+') ? 1 : 0);
    const auto [rest, error] = std::from_chars(first, written.data() + written.size(), bare);
    const std::string suffix = rest + (*rest == ' ' ? 1 : 0);
    if (error == std::errc{} && std::isfinite(static_cast<double>(bare * factor_)) &&
        (suffix.empty() || suffix == written_))
      return static_cast<double>(bare * factor_);
    if (!value.is_number()) return std::nullopt;
    if (base_.empty() && (value.unit() == "Hz" || value.unit() == "s")) base_ = value.unit();
    // With a unit such as MHz, 1.5k could be meant in either.
    if (value.unit().empty() ? factor_ != 1 : value.unit() != base_) return std::nullopt;
    return value.real(base_);
  }

  double required_number(const Value& value) {
    const std::optional<double> found = number(value);
    if (!found)
      value.reject("expected a number", written_.empty() ? "" : " in ", written_, ", not '", value.text(), "'");
    return *found;
  }

 private:
  std::string written_;
  std::string base_;
  long double factor_ = 1;
};

void read_values(const Value& list, AxisUnit& unit, AxisLabel& label) {
  if (!list.is_list() || list.items().empty()) list.reject("values must be a list, with one for each index");
  const std::vector<Value> items = list.items();
  // Names such as 1h and 2k would pass for hours and thousands.
  const auto is_plainly_number = [](const Value& item) {
    const std::string written = item.text();
    return item.is_number() && (written.ends_with("Hz") || written.ends_with('s') ||
                                (!item.is_quoted() && std::isdigit(static_cast<unsigned char>(written.back())) != 0));
  };
  const bool are_numbers = !unit.base().empty() || std::ranges::all_of(items, is_plainly_number);
  for (const Value& item : items)
    are_numbers ? label.values.push_back(unit.required_number(item)) : label.texts.push_back(item.text());
}

/// Lists the label's numbers, each brought to within half a period of 0.
void wrap_numbers(const Value& given, double period, std::int64_t length, AxisLabel& label) {
  if (!label.step) given.reject("an axis with a period needs a step");
  if (period <= 0) given.reject("period must be above 0");
  const mr_scale scale{label.origin, *label.step, period, 0, 0};
  for (std::int64_t i = 0; i < length; ++i) label.values.push_back(value_at(scale, i));
  label.step.reset();
}

AxisLabel read_label(const Value& given, std::int64_t length) {
  if (!given.is_map()) return {given.text()};
  std::map<std::string, Value> keys;
  for (const Value& item : given.items()) {
    const std::string key = item.key();
    if (key != "name" && key != "unit" && key != "origin" && key != "step" && key != "period" && key != "values")
      given.reject("unknown key '", key,
                   "'; an axis has name, unit, and either origin and step, or values, and may have a period");
    keys[key] = item;
  }
  if (keys["values"] && (keys["origin"] || keys["step"])) given.reject("give origin and step, or values, not both");
  if (!keys["values"] && !keys["step"] && (keys["origin"] || keys["unit"]))
    given.reject("an axis with ", keys["origin"] ? "an origin needs a step" : "a unit needs a step or values");
  AxisUnit unit(keys["unit"] ? keys["unit"].text() : "");
  AxisLabel label{keys["name"] ? keys["name"].text() : ""};
  if (keys["origin"]) label.origin = unit.required_number(keys["origin"]);
  if (keys["step"]) label.step = unit.required_number(keys["step"]);
  if (label.step == 0) given.reject("step cannot be 0");
  if (keys["values"]) read_values(keys["values"], unit, label);
  if (keys["period"]) wrap_numbers(given, unit.required_number(keys["period"]), length, label);
  label.unit = unit.base();
  return label;
}

}  // namespace

void apply_axes_param(const Value& given, Stream& stream, bool keeps_center) {
  const std::vector<Value> entries = given.is_list() ? given.items() : std::vector{given};
  if (std::ssize(entries) != stream.rank()) {
    given.reject("it describes ", entries.size(), entries.size() == 1 ? " axis" : " axes", ", but frames of shape ",
                 to_string(stream.shape()), " have ", stream.rank(),
                 std::ssize(entries) > stream.rank()
                     ? " (time is not an axis); to name the indices of one, write {values: [X, Y]}"
                     : "; null leaves one as it is");
  }
  for (int axis = 0; axis < stream.rank(); ++axis) {
    const AxisLabel label = read_label(entries[axis], stream.axes[axis].length);
    if (!label.name.empty() && label.name.find_first_not_of("+-.0123456789") == std::string::npos)
      given.reject("'", label.name, "' cannot be an axis's name, since it would be taken for a number");
    // The old centre would be as wrong as the frequencies that are replaced.
    const bool is_sky = label.unit == "Hz" && label.at(0) > 0 && !detail::has_hertz_before(stream, axis);
    if (is_sky && !keeps_center && detail::is_in_hertz(stream.axes[axis])) stream.center_frequency = 0;
    try {
      set_label(stream, axis, label);
    } catch (const std::runtime_error& reason) {
      given.reject(reason.what());
    }
  }
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if (stream.axis({0, stream.axis_name(axis)}) != axis)
      given.reject("two axes are named '", stream.axis_name(axis), "'");
  }
}

}  // namespace millrace
