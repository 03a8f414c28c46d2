// Reads the shape of an array without its values, so that the plan can refuse one that would not fit in memory.
#pragma once

#include "lib/formats/weights/array.hpp"

namespace millrace {

/// As load_array, but a large .npy file gives an Array with no values. The stage reads those when it starts.
Array load_array_shape(const Value& value, Setup& setup);

}  // namespace millrace
