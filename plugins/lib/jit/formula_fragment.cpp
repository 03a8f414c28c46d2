#include "lib/jit/formula_fragment.hpp"

#include "lib/jit/fragment_chain.hpp"

namespace millrace {
namespace {

const char* formula_of(Opcode operation) {
  if (operation == Opcode::multiply) return "rounded_product(a, b)";
#define MILLRACE_MAP_TEXT(name, value) \
  case Opcode::name: return #value;
  switch (operation) {
    MILLRACE_MAP_OPERATIONS(MILLRACE_MAP_TEXT)
    default: return "";
  }
#undef MILLRACE_MAP_TEXT
}

/// An expression for the element of operand `number` that goes with one of the result.
std::string element_of(const Operand& operand, int number, std::int64_t elements) {
  if (operand.source == Operand::Source::seconds) return "clock.seconds_of(frame)";
  if (operand.source == Operand::Source::retune) return "clock.retune";
  if (number == 0 && operand.elements == elements && operand.repeat == 1) return "x";
  const auto pointer = [&](int which) { return text("read_only(formula.operands + ", 2 * number + which, ")"); };
  std::string index = text("read_only(static_cast<const std::int64_t*>(", pointer(1), ") + element)");
  if (operand.elements == elements) index = "element";
  if (operand.elements == 1) index = "0";
  const char* const real = operand.is_single ? "float" : "R";
  const std::string frame =
      operand.repeat > 1 ? text("(frame + phases[", number, "]) / ", operand.repeat) : std::string("frame");
  return text("read_only(static_cast<const ", operand.components == 2 ? text("Complex<", real, ">") : real, "*>(",
              operand.per_frame == 0 ? pointer(0) : text("inputs[", number, "]"), ") + ", frame, " * ",
              operand.per_frame, " + ", index, ")");
}

std::string value_of(const Instruction& step, const std::vector<Operand>& operands) {
  if (step.operation == Opcode::literal) return double_literal(step.literal);
  if (step.operation == Opcode::load_operand)
    return text("operand", step.a, operands[step.a].components == 1 ? "" : step.b == 0 ? ".re" : ".im");
  return text("[](R a, R b, R c) -> R { return ", formula_of(step.operation), "; }(r", step.a, ", r", step.b, ", r",
              step.c, ")");
}

}  // namespace

Fragment formula_fragment(const Program& program, const std::vector<Operand>& operands, bool single,
                          const Stream& out) {
  std::string body =
      text("using R = ", single ? "float" : "double", ";\n",
           "if (may_have_gaps && formula.shares != nullptr && is_lost(formula.shares, frame, element)) return {};\n");
  if (reads_clock(operands))
    body += "const FrameClock clock = formula.clocks != nullptr ? clock_at(formula.clocks, frame) : formula.clock;\n";
  for (int i = 0; i < std::ssize(operands); ++i) {
    if (program.loads(i))
      body += text("const auto operand", i, " = ", element_of(operands[i], i, out.elements()), ";\n");
  }
  for (int i = 0; i < std::ssize(program.instructions); ++i)
    body += text("const R r", i, " = ", value_of(program.instructions[i], operands), ";\n");
  const auto stored = [](int result) { return text("quantise<RealOf<Out>>(r", result, ", clipped)"); };
  body += text("return counting_clipped(formula.clipped, [&](int& clipped) { return Out{", stored(program.result.re),
               out.dtype.is_complex() ? ", " + stored(program.result.im) : "", "}; });");
  return {body, "FormulaArguments formula;", !out.dtype.is_float()};
}

}  // namespace millrace
