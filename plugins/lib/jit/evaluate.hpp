// Works out single values of a formula, for finding out what it does before the run.
#pragma once

#include <cmath>
#include <complex>
#include <span>
#include <vector>

#include "lib/jit/program.hpp"

namespace millrace {

inline double value_of(Opcode operation, double a, double b, double c) {
  using R = double;
  using std::atan2, std::ceil, std::copysign, std::cos, std::exp, std::fabs, std::floor, std::fmod, std::hypot,
      std::log, std::log10, std::log2, std::pow, std::rint, std::sin, std::sinh, std::cosh, std::sqrt, std::tan,
      std::tanh;
#define MILLRACE_MAP_CASE(name, value) \
  case Opcode::name: return (value);
  switch (operation) {
    MILLRACE_MAP_OPERATIONS(MILLRACE_MAP_CASE)  // NOLINT(misc-redundant-expression)
    default: return 0;
  }
#undef MILLRACE_MAP_CASE
}

/// `operands` has one value for each input and constant.
inline std::complex<double> evaluate(const Program& program, std::span<const std::complex<double>> operands) {
  std::vector<double> values;
  values.reserve(program.instructions.size());
  for (const Instruction& step : program.instructions) {
    if (step.operation == Opcode::literal) {
      values.push_back(step.literal);
    } else if (step.operation == Opcode::load_operand) {
      values.push_back(step.b == 0 ? operands[step.a].real() : operands[step.a].imag());
    } else {
      values.push_back(value_of(step.operation, values[step.a], values[step.b], values[step.c]));
    }
  }
  return {values[program.result.re], program.result.is_complex() ? values[program.result.im] : 0};
}

}  // namespace millrace
