// The names in a formula that say where an element is: t, and the axes that have numbers.
#pragma once

#include "lib/formats/weights/array.hpp"
#include "lib/jit/formula_parser.hpp"

namespace millrace {

struct Coordinate {
  std::string name;
  int input = 0;
  int axis = -1;

  bool is_time() const { return axis < 0; }
};

/// Those whose names are free. Where inputs have axes of one name, it is the first one's.
std::vector<Coordinate> coordinates_of(const std::vector<Stream>& inputs, const std::vector<Symbol>& taken);

/// An axis's numbers, in a shape that broadcasts to its input's. For time, they are only samples to try a formula on.
/// Throws if the formula cannot use it.
Array values_of(const Coordinate& coordinate, const std::vector<Stream>& inputs);

/// Whether it has true frequencies.
bool moves_with_retunes(const Coordinate& coordinate, const std::vector<Stream>& inputs);

}  // namespace millrace
