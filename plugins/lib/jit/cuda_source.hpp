// Translates a formula into CUDA source.
#pragma once

#include <string>

#include "lib/jit/operand.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

/// CUDA C++ for a kernel `map(count, elements, out, clipped, data and table of each operand...)`.
/// It is made of fixed text and numbers alone.
std::string cuda_source(const Program& program, const std::vector<Operand>& operands, bool single, Dtype to);

}  // namespace millrace
