// What becomes of the names and scales of a stream's axes when its frames get another shape.
#pragma once

#include <millrace/stage/stream.hpp>

namespace millrace {

/// An axis that is neither split nor merged stays as it is. Axes in one unit that are split or merged keep their
/// numbers, if an element's can still be found by adding up one from each axis. Any other has no name or scale.
void reshape_axes(Stream& stream, const Shape& shape);

}  // namespace millrace
