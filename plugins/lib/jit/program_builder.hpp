// Builds a Program, lowering complex arithmetic to real operations.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/jit/program.hpp"

namespace millrace {

/// Appends operations on real or complex terms to a program. Throws on what is not defined for them.
class ProgramBuilder {
 public:
  Term number(double value);
  Term imaginary(double value);
  Term load(int array, bool is_complex);
  /// An operator such as "+", or "neg" for the minus sign; or a function.
  Term apply(const std::string& name, const std::vector<Term>& arguments);

  static const std::vector<std::string>& functions();

  Program finish(Term result) const { return {instructions_, result}; }

 private:
  int emit(Opcode operation, int a, int b = 0, int c = 0);
  int literal(double value);
  int imaginary_part(Term term) { return term.is_complex() ? term.im : literal(0); }
  int is_zero(int value) { return emit(Opcode::equal, value, literal(0)); }
  int is_true(Term term);

  Term add(Opcode operation, Term a, Term b);
  Term multiply(Term a, Term b);
  Term divide(Term a, Term b);
  Term raise(Term base, Term exponent);
  Term select(int condition, Term a, Term b);
  Term exponential(Term a);
  Term logarithm(Term a, Opcode of_real, double of_e);
  Term square_root(Term a);
  Term remainder(int a, int b);
  std::optional<Term> apply_to_one(const std::string& name, Term a);
  std::optional<Term> apply_to_two(const std::string& name, Term a, Term b);
  std::optional<Term> apply_to_reals(const std::string& name, const std::vector<Term>& arguments);

  std::vector<Instruction> instructions_;
};

}  // namespace millrace
