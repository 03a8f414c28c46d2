// Reads the element-wise operation that a neighbour has declared. See mr_host.declare.
#pragma once

#include <millrace/stage/neighbour.hpp>
#include <optional>

#include "lib/jit/program.hpp"

namespace millrace {

/// The formula of a `map` that needs no array but its input, which is array 0.
std::optional<Program> declared_formula(const Neighbour& neighbour);

/// The fragment of a convert, power or map of floats, for a neighbour that offers none of its own. It has no members.
std::optional<Fragment> declared_fragment(const Neighbour& neighbour);

}  // namespace millrace
