// Reads the `dm` parameter of dedisperse.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <millrace/stage/value.hpp>

namespace millrace {

constexpr std::int64_t max_trial_dms = 1 << 20;

/// Of {start, stop, step}, with stop included.
inline std::vector<double> evenly_spaced_dms(const Value& given) {
  std::map<std::string, double> range{{"start", 0}};
  for (const Value& item : given.items()) range[item.key()] = item.real();
  if (range.size() != 3 || !range.contains("stop") || !range.contains("step"))
    given.reject("a range has just start, stop and step, such as {start: 0, stop: 500, step: 0.5}");
  const double start = range["start"];
  const double stop = range["stop"];
  const double step = range["step"];
  // A stop that is a whole number of steps away counts, however the three were rounded.
  const double steps = std::floor((stop - start) / step + 1e-6);
  if (!std::isfinite(steps) || steps < 0) given.reject("steps of ", step, " do not lead from ", start, " to ", stop);
  if (steps >= max_trial_dms)
    given.reject("that makes ", steps + 1, " trials, and the limit is ", max_trial_dms, "; raise step");
  std::vector<double> dms(static_cast<std::size_t>(steps) + 1);
  for (std::size_t i = 0; i < dms.size(); ++i)
    dms[i] = std::clamp(start + static_cast<double>(i) * step, std::min(start, stop), std::max(start, stop));
  return dms;
}

/// A number, a list or a range.
inline std::vector<double> trial_dms(const Value& given) {
  std::vector<double> dms;
  if (given.is_map()) {
    dms = evenly_spaced_dms(given);
  } else {
    for (const Value& item : given.is_list() ? given.items() : std::vector{given}) dms.push_back(item.real());
  }
  if (dms.empty()) given.reject("the list is empty; give at least one DM");
  for (const double dm : dms) {
    if (!std::isfinite(dm) || dm < 0) given.reject("a DM must be a number from 0 up, not ", dm);
  }
  return dms;
}

}  // namespace millrace
