// Works out the unit and the centre frequency of the map stage's output.
#pragma once

#include "lib/jit/formula_analysis.hpp"

namespace millrace {

std::uint32_t unit_of(const Formula& formula);

/// Sets the result's centre frequency and sideband. Its axes must be settled.
void place_in_frequency(const Formula& formula, Stream& result);

/// Throws if integer samples, scaled to [-1, 1), go back to integers with nothing in the formula to scale them back.
void refuse_lossy_rounding(const Formula& formula, const Stream& result);

}  // namespace millrace
