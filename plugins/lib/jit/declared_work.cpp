#include "lib/jit/declared_work.hpp"

#include "lib/configure/fusion.hpp"
#include "lib/jit/formula_fragment.hpp"
#include "lib/jit/formula_parser.hpp"
#include "lib/jit/fragment_chain.hpp"

namespace millrace {

std::optional<Program> declared_formula(const Neighbour& neighbour) {
  if (!neighbour.is("map", {"expr", "constants", "to"}) || neighbour.input().shape() != neighbour.output().shape())
    return std::nullopt;
  std::vector<Symbol> symbols{{"x", neighbour.input().dtype.is_complex()}};
  const std::vector<Value> constants = neighbour.param("constants").items();
  if (!std::ranges::all_of(constants, &Value::is_number)) return std::nullopt;
  for (const Value& constant : constants) symbols.push_back({constant.key()});
  Program program = parse_formula(neighbour.param("expr").text(), symbols);
  for (Instruction& step : program.instructions) {
    if (step.operation == Opcode::load_operand && step.a > 0)
      step = {Opcode::literal, 0, 0, 0, constants[step.a - 1].real()};
  }
  if (neighbour.output().dtype.is_complex() && !program.result.is_complex()) program.result.im = program.add({});
  if (neighbour.output().dtype.is_complex() != program.result.is_complex()) return std::nullopt;
  return program;
}

std::optional<Fragment> declared_fragment(const Neighbour& neighbour) {
  const Stream in = neighbour.input();
  const Stream out = neighbour.output();
  if (in.shape() != out.shape()) return std::nullopt;
  if (is_plain_power(neighbour)) return Fragment{"return power_of(x);"};
  if (const std::optional<SampleConversion> conversion = as_conversion(neighbour)) {
    return Fragment{text("return centred<Out>(x, ", double_literal(conversion->offset), ") * float(",
                         double_literal(conversion->scale), ");")};
  }
  if (!in.dtype.is_float() || in.dtype.real() != out.dtype.real()) return std::nullopt;
  const std::optional<Program> program = declared_formula(neighbour);
  if (!program) return std::nullopt;
  const Operand x{in.dtype.components(), in.elements(), in.elements()};
  return Fragment{"const FormulaArguments formula{};\n" +
                  formula_fragment(*program, {x}, in.dtype.bits() == 32, out).body};
}

}  // namespace millrace
