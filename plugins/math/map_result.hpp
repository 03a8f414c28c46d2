// The description of a formula's result.
#pragma once

#include "math/map_units.hpp"

namespace millrace {

std::uint32_t unit_of(const Formula& formula);

/// Sets the result's centre frequency and sideband. Its axes must be settled.
void place_in_frequency(const Formula& formula, Stream& result);

/// Throws if integer samples, scaled to [-1, 1), go back to integers with nothing in the formula to scale them back.
void refuse_lossy_rounding(const Formula& formula, const Stream& result);

}  // namespace millrace
