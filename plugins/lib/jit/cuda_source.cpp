#include "lib/jit/cuda_source.hpp"

#include <bit>

namespace millrace {
namespace {

const char* formula_of(Opcode operation) {
#define MILLRACE_MAP_TEXT(name, value) \
  case Opcode::name: return #value;
  switch (operation) {
    MILLRACE_MAP_OPERATIONS(MILLRACE_MAP_TEXT)
    default: return "";
  }
#undef MILLRACE_MAP_TEXT
}

std::string type_name(Dtype dtype) {
  if (dtype.is_float()) return dtype.bits() == 32 ? "float" : "double";
  const char* wide = dtype.bits() == 32 ? "int" : "long long";
  const char* narrow = dtype.bits() == 8 ? "char" : "short";
  return text(dtype.is_unsigned() ? "unsigned " : "signed ", dtype.bits() < 32 ? narrow : wide);
}

/// The source of a function that does what quantise in lib/dsp/quantise.hpp does.
std::string store_function(Dtype to) {
  const std::string head = "__device__ To stored(R value, unsigned long long* clipped) {\n";
  if (to.is_float()) return head + "  return value;\n}\n";
  const int value_bits = to.bits() - (to.is_unsigned() ? 0 : 1);
  return text(head, "  const To highest = ~0ULL >> ", 64 - value_bits, ", lowest = ~highest;\n",
              "  const R rounded = rint(value);\n"
              "  if (rounded >= R(lowest) && rounded < 2 * R(highest / 2 + 1)) return To(rounded);\n"
              "  atomicAdd(clipped, 1ULL);\n"
              "  return rounded > 0 ? highest : rounded < 0 ? lowest : To(0);\n}\n");
}

std::string index_of(const Operand& operand, int number) {
  if (operand.is_scalar_constant()) return "0";
  return operand.table == nullptr
             ? "i"
             : text("(i / elements * ", operand.per_frame, "LL + table", number, "[i % elements])");
}

std::string statement(const Instruction& step, int number, const std::vector<Operand>& operands) {
  if (step.operation == Opcode::literal) {
    return text("r", number, " = __longlong_as_double(", std::bit_cast<std::uint64_t>(step.literal), "ULL);");
  }
  if (step.operation == Opcode::load_operand) {
    const Operand& operand = operands[step.a];
    return text("r", number, " = data", step.a, "[", index_of(operand, step.a), " * ", operand.components, " + ",
                step.b, "];");
  }
  return text("{ const R a = r", step.a, ", b = r", step.b, ", c = r", step.c, "; r", number, " = ",
              formula_of(step.operation), "; }");
}

}  // namespace

std::string cuda_source(const Program& program, const std::vector<Operand>& operands, bool single, Dtype to) {
  std::string source =
      text("typedef ", single ? "float" : "double", " R;\ntypedef ", type_name(to), " To;\n", store_function(to),
           "extern \"C\" __global__ void map(long long count, long long elements, To* __restrict__ out, unsigned long "
           "long* clipped");
  for (std::size_t i = 0; i < operands.size(); ++i)
    source += text(", const R* __restrict__ data", i, ", const long long* __restrict__ table", i);
  source +=
      ") {\n  const long long stride = 1LL * gridDim.x * blockDim.x;\n"
      "  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {\n";
  for (int i = 0; i < std::ssize(program.instructions); ++i)
    source += text("    R r", i, "; ", statement(program.instructions[i], i, operands), "\n");
  source += text("    out[i * ", to.components(), "] = stored(r", program.result.re, ", clipped);\n");
  if (to.is_complex()) source += text("    out[i * 2 + 1] = stored(r", program.result.im, ", clipped);\n");
  return source + "  }\n}\n";
}

}  // namespace millrace
