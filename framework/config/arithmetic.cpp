#include "config/arithmetic.hpp"

#include <millrace/stage/error.hpp>

#include "config/exact_number.hpp"

namespace millrace {
namespace {

/// This also bounds how deep brackets nest.
constexpr std::size_t max_formula_length = 1000;

struct Token {
  enum class Kind : std::uint8_t { number, name, sign };
  Kind kind;
  std::string text;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) > 127;
}
bool is_in_word(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '.'; }

/// These read the NUL that follows a string's end, which no rule matches.
std::size_t end_of_word(const std::string& formula, std::size_t at) {
  while (is_in_word(formula[at])) ++at;
  return at;
}

/// A number takes its exponent and its unit with it, as in 1e-3, 100 kHz or 20 MS/s.
std::size_t end_of_number(const std::string& formula, std::size_t start) {
  std::size_t end = end_of_word(formula, start);
  const auto is_number_to = [&](std::size_t stop) { return parse_quantity(formula.substr(start, stop - start)); };
  const auto extend = [&](std::size_t word) {
    if (const std::size_t longer = end_of_word(formula, word); longer > word && is_number_to(longer)) end = longer;
  };
  if (formula[end] == '-' || formula[end] == '+') extend(end + 1);
  if (const std::size_t unit = formula.find_first_not_of(' ', end);
      unit != std::string::npos && is_letter(formula[unit]))
    end = end_of_word(formula, unit);
  if (formula[end] == '/') extend(end + 1);
  return end;
}

/// The longest run of words and hyphens that is a variable. If none is, the whole run, which the message then names.
std::size_t end_of_name(const std::string& formula, std::size_t start,
                        const std::function<bool(const std::string&)>& is_variable) {
  std::size_t known = 0;
  for (std::size_t end = end_of_word(formula, start);; end = end_of_word(formula, end + 1)) {
    if (is_variable(formula.substr(start, end - start))) known = end;
    if (formula[end] != '-' || !is_in_word(formula[end + 1])) return known != 0 ? known : end;
  }
}

std::vector<Token> split_formula(const std::string& formula,
                                 const std::function<bool(const std::string&)>& is_variable) {
  std::vector<Token> tokens;
  for (std::size_t at = 0; (at = formula.find_first_not_of(" \t\n", at)) != std::string::npos;) {
    const Token::Kind kind = is_digit(formula[at]) || formula[at] == '.' ? Token::Kind::number
                             : is_in_word(formula[at])                   ? Token::Kind::name
                                                                         : Token::Kind::sign;
    const std::size_t end = kind == Token::Kind::number ? end_of_number(formula, at)
                            : kind == Token::Kind::name ? end_of_name(formula, at, is_variable)
                                                        : at + 1;
    tokens.push_back({kind, formula.substr(at, end - at)});
    at = end;
  }
  return tokens;
}

class Evaluator {
 public:
  Evaluator(const std::string& formula, const std::map<std::string, const Node*>& operands)
      : tokens_(split_formula(formula, [&](const std::string& name) { return operands.contains(name); })),
        operands_(operands) {}

  ExactNumber whole() {
    ExactNumber result = sum();
    if (next_ < tokens_.size()) refuse("+, -, * or /");
    return result;
  }

 private:
  bool accept(std::string_view sign) {
    const bool is_next = next_ < tokens_.size() && tokens_[next_].text == sign;
    if (is_next) ++next_;
    return is_next;
  }

  [[noreturn]] void refuse(const char* expected) const {
    if (next_ == tokens_.size()) fail("expected ", expected, " at its end");
    const std::string& found = tokens_[next_].text;
    fail("expected ", expected, ", not '", found, "'",
         found == "$"   ? "; inside ${...}, a variable is just its name"
         : found == "," ? "; write a decimal point, and _ between thousands, in place of a comma"
                        : "");
  }

  ExactNumber sum() {
    for (ExactNumber result = product();;) {
      if (accept("+")) {
        result = result + product();
      } else if (accept("-")) {
        result = result + -product();
      } else {
        return result;
      }
    }
  }

  ExactNumber product() {
    for (ExactNumber result = factor();;) {
      if (accept("*")) {
        result = result * factor();
      } else if (accept("/")) {
        result = result / factor();
      } else {
        return result;
      }
    }
  }

  ExactNumber factor() {
    if (accept("-")) return -factor();
    if (accept("+")) return factor();
    if (accept("(")) {
      ExactNumber inside = sum();
      if (!accept(")")) refuse("')'");
      return inside;
    }
    if (next_ == tokens_.size() || tokens_[next_].kind == Token::Kind::sign) refuse("a number or a variable");
    const Token& token = tokens_[next_++];
    if (token.kind == Token::Kind::name) return variable(token.text);
    const std::optional<Quantity> number = parse_quantity(token.text);
    if (!number) fail("'", token.text, "' is not a number, or has an unknown unit");
    return ExactNumber(*number);
  }

  ExactNumber variable(const std::string& name) const {
    const Node& value = *operands_.at(name);
    if (value.exact) return *value.exact;
    if (const std::optional<Quantity> number = parse_quantity(value.text)) return ExactNumber(*number);
    if (value.kind == Node::Kind::null) fail("variable '", name, "' has no value");
    fail("variable '", name, "' is ", value.kind == Node::Kind::scalar ? "'" + value.text + "'" : "a list or a map",
         ", which is not a number");
  }

  std::vector<Token> tokens_;
  const std::map<std::string, const Node*>& operands_;
  std::size_t next_ = 0;
};

}  // namespace

Strings names_in_arithmetic(const std::string& formula, const std::function<bool(const std::string&)>& is_variable) {
  Strings names;
  if (formula.size() > max_formula_length) return names;
  for (const Token& token : split_formula(formula, is_variable)) {
    if (token.kind == Token::Kind::name) names.push_back(token.text);
  }
  return names;
}

Node evaluate_arithmetic(const std::string& formula, const std::map<std::string, const Node*>& operands) {
  if (formula.size() > max_formula_length) fail("it is over ", max_formula_length, " characters long");
  Node result;
  result.kind = Node::Kind::scalar;
  result.exact = std::make_shared<const ExactNumber>(Evaluator(formula, operands).whole());
  result.text = result.exact->to_string();
  return result;
}

}  // namespace millrace
