#include "lib/jit/formula_parser.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <millrace/stage/error.hpp>
#include <numbers>

#include "lib/jit/program_builder.hpp"

namespace millrace {
namespace {

constexpr int max_formula_depth = 200;

bool is_numeral(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) { return is_numeral(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Parser {
 public:
  Parser(const std::string& formula, const std::vector<Symbol>& symbols) : text_(formula), symbols_(symbols) {}

  Program parse() {
    try {
      const Term result = disjunction();
      if (peek() == '^') fail("write a power as **");
      if (peek() == '&' || peek() == '|') fail("write 'and' or 'or'");
      if (peek() != '\0')
        fail("expected an operator; anything else is a function, such as real(x) or where(test, a, b)");
      return builder_.finish(result);
    } catch (const std::runtime_error& mistake) {
      fail("at column ", error_at_ + 1, " of '", text_.substr(0, 200), "': ", mistake.what());
    }
  }

 private:
  /// Returns the next character that is not a space. An error will point at it.
  char peek() {
    while (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    error_at_ = at_;
    return text_[at_];
  }

  /// Takes the first of the tokens that comes next; empty if none does.
  std::string take(std::initializer_list<std::string_view> tokens) {
    peek();
    for (const std::string_view token : tokens) {
      if (text_.compare(at_, token.size(), token) != 0 ||
          (is_in_name(token[0]) && is_in_name(text_[at_ + token.size()])))
        continue;
      at_ += token.size();
      return std::string(token);
    }
    return "";
  }

  Term apply(const std::string& name, std::size_t where, const std::vector<Term>& arguments) {
    error_at_ = where;
    return builder_.apply(name, arguments);
  }

  Term nested(Term (Parser::*rule)()) {
    if (++depth_ > max_formula_depth) fail("it is nested more than ", max_formula_depth, " deep");
    const Term term = (this->*rule)();
    --depth_;
    return term;
  }

  Term left_to_right(std::initializer_list<std::string_view> operators, Term (Parser::*operand)()) {
    Term left = (this->*operand)();
    for (std::string name = take(operators); !name.empty(); name = take(operators)) {
      const std::size_t where = error_at_;
      left = apply(name, where, {left, (this->*operand)()});
    }
    return left;
  }

  Term disjunction() { return left_to_right({"or"}, &Parser::conjunction); }
  Term conjunction() { return left_to_right({"and"}, &Parser::negation); }
  Term sum() { return left_to_right({"+", "-"}, &Parser::product); }
  Term product() { return left_to_right({"*", "/", "%"}, &Parser::signed_term); }

  Term negation() {
    if (take({"not"}).empty()) return comparison();
    const std::size_t where = error_at_;
    return apply("not", where, {nested(&Parser::negation)});
  }

  /// a < b < c means a < b and b < c.
  Term comparison() {
    Term left = sum();
    std::optional<Term> all;
    for (std::string name; !(name = take({"<=", ">=", "==", "!=", "<", ">"})).empty();) {
      const std::size_t where = error_at_;
      const Term right = sum();
      const Term holds = apply(name, where, {left, right});
      all = all ? apply("and", where, {*all, holds}) : holds;
      left = right;
    }
    return all.value_or(left);
  }

  Term signed_term() {
    const std::string sign = take({"+", "-"});
    std::size_t where = error_at_;
    if (!sign.empty())
      return sign == "+" ? nested(&Parser::signed_term) : apply("neg", where, {nested(&Parser::signed_term)});
    const Term base = atom();
    if (take({"**"}).empty()) return base;
    where = error_at_;
    return apply("**", where, {base, nested(&Parser::signed_term)});
  }

  Term atom() {
    if (!take({"("}).empty()) {
      const Term inside = nested(&Parser::disjunction);
      if (take({")"}).empty()) fail("expected ')'");
      return inside;
    }
    if (is_numeral(peek()) || peek() == '.') return number();
    const std::size_t where = at_;
    while (is_in_name(text_[at_])) ++at_;
    if (at_ == where) fail("expected a number, a name or '('");
    const std::string name = text_.substr(where, at_ - where);
    const bool called = !take({"("}).empty();
    error_at_ = where;
    return called ? call(name, where) : variable(name);
  }

  Term number() {
    double value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc{}) fail("that is no number, or is out of range");
    at_ = end - text_.data();
    if (text_[at_] != 'j') return builder_.number(value);
    ++at_;
    return builder_.imaginary(value);
  }

  Term call(const std::string& name, std::size_t where) {
    if (std::ranges::count(ProgramBuilder::functions(), name) == 0) {
      std::string known;
      for (const std::string& function : ProgramBuilder::functions()) known += " " + function;
      fail("unknown function '", name, "'; there are:", known);
    }
    std::vector<Term> arguments{nested(&Parser::disjunction)};
    while (!take({","}).empty()) arguments.push_back(nested(&Parser::disjunction));
    if (take({")"}).empty()) fail("expected ',' or ')'");
    return apply(name, where, arguments);
  }

  Term variable(const std::string& name) {
    const auto found = std::ranges::find(symbols_, name, &Symbol::name);
    if (found != symbols_.end()) return builder_.load(static_cast<int>(found - symbols_.begin()), found->is_complex);
    if (name == "pi") return builder_.number(std::numbers::pi);
    if (name == "e") return builder_.number(std::numbers::e);
    if (name == "y") fail("y is the second input, which needs from: [A, B]");
    if (name == "z") fail("z is the third input, which needs from: [A, B, C]");
    if (name == "w") fail("w is the fourth input, which needs from: [A, B, C, D]");
    std::string known;
    for (const Symbol& symbol : symbols_) known += symbol.name + ", ";
    fail("unknown name '", name, "'; there are ", known, "pi and e, and the imaginary unit is 1j");
  }

  const std::string& text_;
  const std::vector<Symbol>& symbols_;
  ProgramBuilder builder_;
  std::size_t at_ = 0;
  std::size_t error_at_ = 0;
  int depth_ = 0;
};

}  // namespace

Program parse_formula(const std::string& formula, const std::vector<Symbol>& symbols) {
  return Parser(formula, symbols).parse();
}

}  // namespace millrace
