// How one result of a reduction is corrected for the values that were lost.
#pragma once

namespace millrace {

/// A value with a share of 0 is never part of a result.
struct GapCorrection {
  double divisor = 0;            ///< What a mean is divided by. If it is 0, all was lost and the result is 0.
  float decibels = 0;            ///< Added to a mean of dB values, since no factor would correct that.
  float share = 0;               ///< The result's own share, for its gap mark.
  bool takes_partial = false;    ///< Values with a share below 1 are part of the result too.
  bool has_only_flawed = false;  ///< All of its values are flawed.
  bool has_leaked = false;       ///< It takes what a window with a hole in it has leaked.
};

}  // namespace millrace
