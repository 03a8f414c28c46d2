#include "lib/jit/program_builder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <millrace/stage/error.hpp>
#include <numbers>

namespace millrace {
namespace {

using enum Opcode;

constexpr std::size_t max_instructions = 4096;
// Whole powers up to this are multiplied out, which is quicker and more exact.
constexpr double max_whole_power = 64;

std::size_t arity(const std::string& name) {
  if (name == "where" || name == "clip") return 3;
  for (const char* binary : {"min", "max", "atan2", "hypot", "complex"}) {
    if (name == binary) return 2;
  }
  return 1;
}

}  // namespace

const std::vector<std::string>& ProgramBuilder::functions() {
  static const std::vector<std::string> all{"abs", "angle", "atan2", "ceil", "clip", "complex", "conj", "cos",
                                            "exp", "floor", "hypot", "imag", "log",  "log10",   "log2", "max",
                                            "min", "real",  "round", "sin",  "sqrt", "tan",     "tanh", "where"};
  return all;
}

int ProgramBuilder::emit(Opcode operation, int a, int b, int c) {
  if (instructions_.size() >= max_instructions) fail("the formula needs more than ", max_instructions, " operations");
  instructions_.push_back({operation, a, b, c});
  return static_cast<int>(instructions_.size()) - 1;
}

int ProgramBuilder::literal(double value) {
  const int index = emit(Opcode::literal, 0);
  instructions_[index].literal = value;
  return index;
}

Term ProgramBuilder::number(double value) { return {literal(value)}; }
Term ProgramBuilder::imaginary(double value) { return {literal(0), literal(value)}; }
Term ProgramBuilder::load(int array, bool is_complex) {
  return {emit(Opcode::load_operand, array, 0), is_complex ? emit(Opcode::load_operand, array, 1) : -1};
}

int ProgramBuilder::is_true(Term term) {
  const int zero = term.is_complex() ? emit(minimum, is_zero(term.re), is_zero(term.im)) : is_zero(term.re);
  return is_zero(zero);
}

Term ProgramBuilder::add(Opcode operation, Term a, Term b) {
  const int re = emit(operation, a.re, b.re);
  return {re, b.is_complex() ? emit(operation, imaginary_part(a), b.im) : a.im};
}

Term ProgramBuilder::multiply(Term a, Term b) {
  const auto times = [&](int x, int y) { return emit(Opcode::multiply, x, y); };
  if (!a.is_complex()) std::swap(a, b);
  if (!b.is_complex()) return {times(a.re, b.re), a.is_complex() ? times(a.im, b.re) : -1};
  return {emit(subtract, times(a.re, b.re), times(a.im, b.im)),
          emit(Opcode::add, times(a.re, b.im), times(a.im, b.re))};
}

Term ProgramBuilder::divide(Term a, Term b) {
  if (!b.is_complex())
    return {emit(Opcode::divide, a.re, b.re), a.is_complex() ? emit(Opcode::divide, a.im, b.re) : -1};
  // By way of the unit vector, since the squared magnitude could overflow.
  const Term size{emit(hypotenuse, b.re, b.im)};
  return divide(multiply(a, divide({b.re, emit(negate, b.im)}, size)), size);
}

Term ProgramBuilder::select(int condition, Term a, Term b) {
  const int re = emit(Opcode::select, condition, a.re, b.re);
  return {re, a.is_complex() || b.is_complex() ? emit(Opcode::select, condition, imaginary_part(a), imaginary_part(b))
                                               : -1};
}

Term ProgramBuilder::exponential(Term a) {
  const Term size{emit(Opcode::exponential, a.re)};
  return a.is_complex() ? multiply({emit(cosine, a.im), emit(sine, a.im)}, size) : size;
}

Term ProgramBuilder::logarithm(Term a, Opcode of_real, double of_e) {
  if (!a.is_complex()) return {emit(of_real, a.re)};
  return {emit(of_real, emit(hypotenuse, a.re, a.im)),
          emit(Opcode::multiply, emit(arc_tangent, a.im, a.re), literal(of_e))};
}

Term ProgramBuilder::square_root(Term a) {
  if (!a.is_complex()) return {emit(Opcode::square_root, a.re)};
  // The larger part has no cancellation in it, and the smaller follows from it.
  const int sum = emit(Opcode::add, emit(hypotenuse, a.re, a.im), emit(magnitude, a.re));
  const int larger = emit(Opcode::square_root, emit(Opcode::multiply, sum, literal(0.5)));
  const int ratio = emit(Opcode::divide, emit(magnitude, a.im), emit(Opcode::add, larger, larger));
  const int smaller = emit(Opcode::select, larger, ratio, larger);
  const Term root = select(emit(less, a.re, literal(0)), {smaller, larger}, {larger, smaller});
  return {root.re, emit(with_sign, root.im, a.im)};
}

Term ProgramBuilder::raise(Term base, Term exponent) {
  const Instruction given = instructions_[exponent.re];
  const double count = std::abs(given.literal);
  if (!exponent.is_complex() && given.operation == Opcode::literal && count <= max_whole_power &&
      count == std::floor(count)) {
    Term result = count > 0 ? base : add(Opcode::add, number(1), base.is_complex() ? imaginary(0) : number(0));
    for (int done = 1; done < count; ++done) result = multiply(result, base);
    return given.literal < 0 ? divide(number(1), result) : result;
  }
  if (!base.is_complex() && !exponent.is_complex()) return {emit(power, base.re, exponent.re)};
  const Term result = exponential(multiply(logarithm({base.re, imaginary_part(base)}, natural_log, 1), exponent));
  return select(is_true(base), result, {is_zero(is_true(exponent))});
}

/// With the sign of the divisor, as in Python.
Term ProgramBuilder::remainder(int a, int b) {
  const int rest = emit(truncated_remainder, a, b);
  const int opposed = emit(less, emit(Opcode::multiply, rest, emit(with_sign, literal(1), b)), literal(0));
  return select(opposed, {emit(Opcode::add, rest, b)}, {rest});
}

std::optional<Term> ProgramBuilder::apply_to_one(const std::string& name, Term a) {
  if (name == "neg" && !a.is_complex() && instructions_[a.re].operation == Opcode::literal)
    return number(-instructions_[a.re].literal);
  if (name == "neg") return Term{emit(negate, a.re), a.is_complex() ? emit(negate, a.im) : -1};
  if (name == "not") return Term{is_zero(is_true(a))};
  if (name == "real") return Term{a.re};
  if (name == "imag") return Term{imaginary_part(a)};
  if (name == "conj") return Term{a.re, a.is_complex() ? emit(negate, a.im) : -1};
  if (name == "abs") return Term{a.is_complex() ? emit(hypotenuse, a.re, a.im) : emit(magnitude, a.re)};
  if (name == "angle") return Term{emit(arc_tangent, imaginary_part(a), a.re)};
  if (name == "exp") return exponential(a);
  if (name == "sqrt") return square_root(a);
  if (name == "log") return logarithm(a, natural_log, 1);
  if (name == "log2") return logarithm(a, binary_log, std::numbers::log2e);
  if (name == "log10") return logarithm(a, decimal_log, std::numbers::log10e);
  if (!a.is_complex() || (name != "sin" && name != "cos")) return std::nullopt;
  const int sin = emit(sine, a.re);
  const int cos = emit(cosine, a.re);
  return Term{emit(Opcode::multiply, name == "sin" ? sin : cos, emit(hyperbolic_cosine, a.im)),
              emit(Opcode::multiply, name == "sin" ? cos : emit(negate, sin), emit(hyperbolic_sine, a.im))};
}

std::optional<Term> ProgramBuilder::apply_to_two(const std::string& name, Term a, Term b) {
  if (name == "+" || name == "-") return add(name == "+" ? Opcode::add : subtract, a, b);
  if (name == "*") return multiply(a, b);
  if (name == "/") return divide(a, b);
  if (name == "**") return raise(a, b);
  if (name == "and" || name == "or") return Term{emit(name == "and" ? minimum : maximum, is_true(a), is_true(b))};
  if (name != "==" && name != "!=") return std::nullopt;
  int same = emit(equal, a.re, b.re);
  if (a.is_complex() || b.is_complex()) same = emit(minimum, same, emit(equal, imaginary_part(a), imaginary_part(b)));
  return Term{name == "==" ? same : is_zero(same)};
}

std::optional<Term> ProgramBuilder::apply_to_reals(const std::string& name, const std::vector<Term>& arguments) {
  static const std::map<std::string, Opcode> direct{{"<", less},
                                                    {"<=", less_or_equal},
                                                    {"min", minimum},
                                                    {"max", maximum},
                                                    {"atan2", arc_tangent},
                                                    {"hypot", hypotenuse},
                                                    {"sin", sine},
                                                    {"cos", cosine},
                                                    {"tan", tangent},
                                                    {"tanh", hyperbolic_tangent},
                                                    {"floor", round_down},
                                                    {"ceil", round_up},
                                                    {"round", round_to_even}};
  if (std::ranges::any_of(arguments, &Term::is_complex)) return std::nullopt;
  const int a = arguments.front().re;
  const int b = arguments.back().re;
  if (name == ">" || name == ">=") return Term{emit(name == ">" ? less : less_or_equal, b, a)};
  if (name == "%") return remainder(a, b);
  if (name == "complex") return Term{a, b};
  if (name == "clip") return Term{emit(minimum, emit(maximum, a, arguments[1].re), b)};
  return Term{emit(direct.at(name), a, b)};
}

Term ProgramBuilder::apply(const std::string& name, const std::vector<Term>& arguments) {
  if (std::ranges::count(functions(), name) > 0 && arguments.size() != arity(name)) {
    fail(name, " takes ", arity(name), " argument(s), not ", arguments.size());
  }
  std::optional<Term> result;
  if (name == "where") result = select(is_true(arguments[0]), arguments[1], arguments[2]);
  if (arguments.size() == 1) result = apply_to_one(name, arguments[0]);
  if (arguments.size() == 2) result = apply_to_two(name, arguments[0], arguments[1]);
  if (!result) result = apply_to_reals(name, arguments);
  if (!result) fail("'", name, "' needs real values, and is given a complex one; take its abs, real or imag");
  return *result;
}

}  // namespace millrace
