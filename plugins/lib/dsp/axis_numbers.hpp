// The numbers that the indices of an axis stand for, as a stream holds them: hertz count from its centre frequency.
#pragma once

#include <millrace/stage/stream.hpp>

namespace millrace {

inline bool has_numbers(const Axis& axis) {
  const std::uint32_t unit = axis.scale.unit;
  return unit == MR_UNIT_HERTZ || unit == MR_UNIT_SECONDS || unit == MR_UNIT_OTHER || !axis.values.empty();
}

inline double number_at(const Axis& axis, std::int64_t index) {
  return axis.values.empty() ? value_at(axis.scale, index) : axis.values[index];
}

/// The axis that is left when each run of `factor` neighbours becomes one, which lies at their middle.
inline Axis coarser(const Axis& axis, std::int64_t factor) {
  if (factor == 1) return axis;
  Axis coarse{axis.length / factor, {}, axis.name};
  if (!has_numbers(axis)) return coarse;
  coarse.unit = axis.unit;
  coarse.scale = axis.scale;
  const auto count = static_cast<double>(factor);
  if (axis.values.empty()) {
    coarse.scale.origin += (count - 1) / 2 * axis.scale.step;
    coarse.scale.step *= count;
    return coarse;
  }
  coarse.values.resize(coarse.length);
  for (std::int64_t i = 0; i < axis.length; ++i) coarse.values[i / factor] += axis.values[i];
  for (double& value : coarse.values) value /= count;
  return coarse;
}

}  // namespace millrace
