// A formula as CUDA source.
#pragma once

#include <millrace/stage/fragment.hpp>

#include "lib/jit/operand.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

/// Its members are a FormulaArguments. It computes in float if `single`, and else in double. It reads every operand
/// from memory, but for a first input that has as many elements as `out`: that is the fragment's own `x`.
/// For any other input it needs the member `inputs`, which an ElementwiseStage has in its own kernel.
Fragment formula_fragment(const Program& program, const std::vector<Operand>& operands, bool single, const Stream& out);

}  // namespace millrace
