// A formula, lowered to operations on real numbers. It holds none of the user's text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace millrace {

// Each operation: its name, and its value in terms of the operands a, b and c of type R. The CPU
// compiles these expressions, and the GPU's code is put together from their text.
// clang-format off
#define MILLRACE_MAP_OPERATIONS(X)               \
  X(add, a + b)                                  \
  X(subtract, a - b)                             \
  X(multiply, a * b)                             \
  X(divide, a / b)                               \
  X(negate, -a)                                  \
  X(truncated_remainder, fmod(a, b))             \
  X(less, a < b ? R(1) : R(0))                   \
  X(less_or_equal, a <= b ? R(1) : R(0))         \
  X(equal, a == b ? R(1) : R(0))                 \
  X(select, a != 0 ? b : c)                      \
  X(minimum, b < a || b != b ? b : a)            \
  X(maximum, b > a || b != b ? b : a)            \
  X(magnitude, fabs(a))                          \
  X(with_sign, copysign(a, b))                   \
  X(round_down, floor(a))                        \
  X(round_up, ceil(a))                           \
  X(round_to_even, rint(a))                      \
  X(square_root, sqrt(a))                        \
  X(hypotenuse, hypot(a, b))                     \
  X(power, pow(a, b))                            \
  X(exponential, exp(a))                         \
  X(natural_log, log(a))                         \
  X(binary_log, log2(a))                         \
  X(decimal_log, log10(a))                       \
  X(sine, sin(a))                                \
  X(cosine, cos(a))                              \
  X(tangent, tan(a))                             \
  X(hyperbolic_sine, sinh(a))                    \
  X(hyperbolic_cosine, cosh(a))                  \
  X(hyperbolic_tangent, tanh(a))                 \
  X(arc_tangent, atan2(a, b))
// clang-format on

#define MILLRACE_MAP_NAME(name, value) name,
enum class Opcode : std::uint8_t { literal, load_operand, MILLRACE_MAP_OPERATIONS(MILLRACE_MAP_NAME) };
#undef MILLRACE_MAP_NAME

inline int operand_count(Opcode operation) {
  using enum Opcode;
  if (operation == Opcode::select) return 3;
  for (const Opcode binary : {add, subtract, multiply, divide, truncated_remainder, less, less_or_equal, equal, minimum,
                              maximum, with_sign, hypotenuse, power, arc_tangent}) {
    if (operation == binary) return 2;
  }
  return 1;
}

/// One operation. Its operands are the results of earlier instructions, but a load reads component b of array a.
struct Instruction {
  Opcode operation = Opcode::literal;
  int a = 0;
  int b = 0;
  int c = 0;
  double literal = 0;
};

/// The instructions that give a value's two parts.
struct Term {
  int re = 0;
  int im = -1;

  bool is_complex() const { return im >= 0; }
};

struct Program {
  std::vector<Instruction> instructions;
  Term result;

  /// Appends another program's instructions, and returns its result. Its loads are given by `loaded`.
  template <class Loaded>
  Term append(const Program& other, Loaded loaded) {
    std::vector<int> moved;
    for (const Instruction& step : other.instructions) {
      if (step.operation == Opcode::load_operand) {
        moved.push_back(loaded(step));
      } else {
        moved.push_back(add(step.operation == Opcode::literal
                                ? step
                                : Instruction{step.operation, moved[step.a], moved[step.b], moved[step.c]}));
      }
    }
    return {moved[other.result.re], other.result.is_complex() ? moved[other.result.im] : -1};
  }
  int add(const Instruction& step) {
    instructions.push_back(step);
    return static_cast<int>(instructions.size()) - 1;
  }

  bool loads(int array) const {
    return std::ranges::any_of(instructions, [&](const Instruction& step) {
      return step.operation == Opcode::load_operand && step.a == array;
    });
  }
};

}  // namespace millrace
