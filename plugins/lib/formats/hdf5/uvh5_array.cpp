#include "lib/formats/hdf5/uvh5_array.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>

#include "lib/formats/hdf5/uvh5_sky.hpp"
#include "lib/formats/text_fields.hpp"

namespace millrace::uvh5 {
namespace {

constexpr const char* antennas_example = "antennas: [{name: A1, east: 0, north: 0, up: 0}, ...]";

/// `meta` keeps a number as text if it is typed as +5, .5 or 5 m.
std::optional<double> number_in(const Meta& value, std::string_view unit) {
  if (value.is_number()) return value.get<double>();
  const std::string typed = value.is_string() ? value.get<std::string>() : "";
  const std::string_view digits =
      std::string_view(typed).substr(0, typed.size() - (typed.ends_with(unit) ? unit.size() : 0));
  const std::optional<double> number = parse_number<double>(trimmed(digits));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// It is {name, east, north, up}, or [east, north, up]. Without `up` it is level with the location.
Antenna antenna_of(const Meta& given, std::string name) {
  constexpr std::array keys{"east", "north", "up"};
  Meta fields = given.is_object() ? given : Meta::object();
  if (given.is_array() && given.size() <= keys.size()) {
    for (std::size_t i = 0; i < given.size(); ++i) fields[keys[i]] = given[i];
  }
  if (const Meta own = fields.value("name", Meta()); !own.is_null())
    name = own.is_string() ? own.get<std::string>() : own.dump();
  fields.erase("name");
  fields.emplace("up", 0);
  Antenna antenna{std::move(name), {}};
  const std::string lead = text("antenna ", quote_for_message(antenna.name), " of the meta's antennas ");
  for (const auto& [key, value] : fields.items()) {
    if (std::ranges::find(keys, key) == keys.end())
      fail(lead, "has the key ", quote_for_message(key), "; its keys are name, east, north and up");
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!fields.contains(keys[i])) fail(lead, "has no ", keys[i], "; write ", antennas_example);
    const std::optional<double> metres = number_in(fields[keys[i]], "m");
    if (!metres) fail(lead, "has ", fields[keys[i]].dump(), " for ", keys[i], ", which must be a number of metres");
    antenna.position[i] = *metres;
  }
  return antenna;
}

/// Checks that the antennas can be told apart, and returns the longest baseline.
double check_baselines(const std::vector<Antenna>& antennas) {
  double longest = 0;
  for (auto one = antennas.begin(); one != antennas.end(); ++one) {
    for (auto other = antennas.begin(); other != one; ++other) {
      const Vector apart = difference(one->position, other->position);
      const double length = std::hypot(apart[0], apart[1], apart[2]);
      if (one->name == other->name) fail("two of the meta's antennas are named ", quote_for_message(one->name));
      if (length <= 1e-3) {
        fail("antennas ", quote_for_message(other->name), " and ", quote_for_message(one->name),
             " are in the same place; if they are the feeds of one, list it once, and set polarizations: [x, y]");
      }
      longest = std::max(longest, length);
    }
  }
  return longest;
}

std::string feeds_of(const Meta& meta) {
  const Meta given = meta.value("polarizations", meta.value("polarisations", Meta("x")));
  std::string feeds;
  for (const Meta& feed : given) {
    const std::string letter = feed.is_string() ? boost::to_lower_copy(feed.get<std::string>()) : "";
    feeds += letter.size() == 1 ? letter : "?";
  }
  for (const char* known : {"x", "y", "r", "l", "xy", "yx", "rl", "lr"}) {
    if (feeds == known) return feeds;
  }
  fail("the meta's polarizations are the feeds of an antenna, such as [x], [x, y] or [r, l], and not ", given.dump());
}

std::optional<PhaseCenter> phase_center_of(const Meta& meta, double longest_baseline) {
  if (!meta.contains("phased") && !meta.contains("ra") && !meta.contains("dec")) return std::nullopt;
  if (!meta.value("phased", Meta()).is_boolean()) {
    fail("UVH5 must say whether the visibilities are phased to the meta's ra and dec; add phased: true to the meta if ",
         "delays have tracked that direction, and phased: false if none were taken out");
  }
  if (meta["phased"] == false) return std::nullopt;
  for (const char* key : {"ra", "dec"}) {
    if (!meta.contains(key)) fail("the meta has phased: true, but no ", key);
  }
  const std::optional<double> dut1 = number_in(meta.value("dut1", Meta(0)), "s");
  if (!dut1 || std::abs(*dut1) > 1) fail("the meta's dut1 is UT1 less UTC, and must be from -1 to 1 s");
  // pyuvdata wants uvw to a metre. The Earth turns by the first angle in the 0.9 s that UT1 may differ from UTC.
  const double error = meta.contains("dut1") ? max_direction_error : 6.6e-5 + max_direction_error;
  if (error * longest_baseline > 1) {
    fail("uvw cannot be worked out to a metre on a baseline of ", std::round(longest_baseline), " m",
         meta.contains("dut1") ? "" : " without the meta's dut1, which is UT1 less UTC in seconds");
  }
  return PhaseCenter{meta["ra"].get<double>() * degree, meta["dec"].get<double>() * degree, *dut1};
}

}  // namespace

Array array_of(const Meta& meta) {
  const Meta antennas = meta.value("antennas", Meta());
  std::string missing =
      meta.contains("location") ? "" : "location: [LONGITUDE, LATITUDE, HEIGHT] in degrees and metres";
  if (!antennas.is_structured() || antennas.empty())
    missing += text(missing.empty() ? "" : ", and ", antennas_example, " in metres from the location");
  if (!missing.empty()) fail("UVH5 needs ", missing, "; add that to the meta of the source, or of a label stage");
  const Meta& location = meta["location"];
  Array array{std::remainder(location[0].get<double>(), 360),
              location[1],
              location.size() > 2 ? location[2].get<double>() : 0,
              {},
              feeds_of(meta),
              {}};
  // The keys of a list are its indices.
  for (const auto& [name, given] : antennas.items()) array.antennas.push_back(antenna_of(given, name));
  array.phase_center = phase_center_of(meta, check_baselines(array.antennas));
  return array;
}

}  // namespace millrace::uvh5
