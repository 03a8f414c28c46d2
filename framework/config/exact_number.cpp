#include "config/exact_number.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <millrace/stage/error.hpp>

#include "config/strings.hpp"

namespace millrace {
namespace {

// Variables that square one another would otherwise grow without bound.
constexpr unsigned max_fraction_bits = 4096;
constexpr int max_unit_power = 100;

}  // namespace

ExactNumber::ExactNumber(const Integer& numerator, const Integer& denominator, Unit unit) : unit_(unit) {
  if (denominator == 0) fail("it divides by zero");
  const Integer common = gcd(abs(numerator), abs(denominator)) * denominator.sign();
  numerator_ = numerator / common;
  denominator_ = denominator / common;
  if (msb(abs(numerator_) + denominator_) > max_fraction_bits) fail("a number in it has too many digits");
  if (std::abs(unit.seconds) + std::abs(unit.bytes) > max_unit_power) fail("a number in it is in ", unit.name());
}

ExactNumber::ExactNumber(const Quantity& quantity)
    : numerator_(quantity.integer.value_or(0)),
      unit_{quantity.unit == "s"    ? 1
            : quantity.unit == "Hz" ? -1
                                    : 0,
            quantity.unit == "B" ? 1 : 0} {
  if (quantity.integer) return;
  // A long double is good for 18 digits, so rounding to those gives back the decimal that was written.
  constexpr int decimals = 17;
  std::array<char, 32> buffer{};
  std::string written(
      buffer.data(),
      std::to_chars(buffer.begin(), buffer.end(), quantity.precise, std::chars_format::scientific, decimals).ptr);
  std::erase(written, '.');
  const int exponent = std::stoi(written.substr(written.find('e') + 1)) - decimals;
  const Integer mantissa = std::stoll(written);
  const Integer scale = pow(Integer(10), std::abs(exponent));
  *this = exponent < 0 ? ExactNumber(mantissa, scale, unit_) : ExactNumber(mantissa * scale, 1, unit_);
}

ExactNumber ExactNumber::operator-() const { return {-numerator_, denominator_, unit_}; }

ExactNumber ExactNumber::operator+(const ExactNumber& other) const {
  if (unit_ != other.unit_ && unit_ != Unit{} && other.unit_ != Unit{})
    fail("a number in ", unit_.name(), " and one in ", other.unit_.name(), " cannot be added or subtracted");
  return {numerator_ * other.denominator_ + other.numerator_ * denominator_, denominator_ * other.denominator_,
          unit_ != Unit{} ? unit_ : other.unit_};
}

ExactNumber ExactNumber::operator*(const ExactNumber& other) const {
  return {numerator_ * other.numerator_,
          denominator_ * other.denominator_,
          {unit_.seconds + other.unit_.seconds, unit_.bytes + other.unit_.bytes}};
}

ExactNumber ExactNumber::operator/(const ExactNumber& other) const {
  return *this * ExactNumber(other.denominator_, other.numerator_, {-other.unit_.seconds, -other.unit_.bytes});
}

std::string ExactNumber::Unit::name() const {
  Strings parts;
  for (const auto& [symbol, power] : {std::pair{"B", bytes}, {seconds < 0 ? "Hz" : "s", std::abs(seconds)}}) {
    if (power != 0) parts.push_back(power == 1 ? symbol : text(symbol, "^", power));
  }
  return join(parts, " ");
}

std::string ExactNumber::digits() const {
  // A decimal digit is over three bits, so this keeps at least 30 digits.
  const unsigned decimals = 31 + msb(denominator_) / 3;
  const std::string decimal = text((numerator_ * pow(Integer(10), decimals) / denominator_).str(), "e-", decimals);
  double nearest = 0;
  if (std::from_chars(decimal.data(), decimal.data() + decimal.size(), nearest).ec != std::errc{})
    fail("its result is too ", abs(numerator_) > denominator_ ? "large" : "small");
  if (denominator_ == 1) return numerator_.str();
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), nearest).ptr};
}

std::string ExactNumber::to_string() const { return unit_ == Unit{} ? digits() : digits() + " " + unit_.name(); }

}  // namespace millrace
