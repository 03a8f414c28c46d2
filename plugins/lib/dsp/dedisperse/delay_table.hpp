// The delay of each channel at each trial DM, in whole frames.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "lib/dsp/dispersion.hpp"

namespace millrace {

/// An input frame is [outer, channels, inner], and an output frame [outer, trials, inner]. Trials are numbered by
/// rising DM, since neighbours then take nearly the same frames.
struct DelayTable {
  std::int64_t outer = 1, inner = 1;
  std::vector<double> lateness;       ///< For each channel, how many frames it is behind the highest at a DM of 1.
  std::vector<double> dms;            ///< As they were given, which is the output's order.
  std::vector<std::int32_t> indices;  ///< For each trial, where it is among those.

  DelayTable() = default;
  DelayTable(std::vector<double> given, const std::vector<double>& frequencies, double rate)
      : dms(std::move(given)), indices(dms.size()) {
    const double earliest = dispersion_delay(1, std::ranges::max(frequencies));
    for (const double frequency : frequencies) lateness.push_back((dispersion_delay(1, frequency) - earliest) * rate);
    std::iota(indices.begin(), indices.end(), 0);
    std::ranges::stable_sort(indices, {}, [&](std::int32_t index) { return dms[index]; });
  }

  std::int64_t channels() const { return std::ssize(lateness); }
  std::int64_t trials() const { return std::ssize(dms); }
  std::int64_t rows() const { return outer * inner; }
  std::int64_t latest_channel() const { return std::ranges::max_element(lateness) - lateness.begin(); }

  static std::int32_t rounded(double frames) { return static_cast<std::int32_t>(std::nearbyint(frames)); }
  std::int32_t at(std::int64_t trial, std::int64_t channel) const {
    return rounded(dms[indices[trial]] * lateness[channel]);
  }
  std::int32_t longest() const { return at(trials() - 1, latest_channel()); }
};

}  // namespace millrace
