// A number with a unit, kept as a fraction so that arithmetic does not round it.
#pragma once

#include <boost/multiprecision/cpp_int.hpp>
#include <string>

#include "config/quantity.hpp"

namespace millrace {

/// Its operations throw std::runtime_error with the cause.
class ExactNumber {
 public:
  /// Exact for a whole number of up to 63 bits, and for any number of up to 18 digits.
  explicit ExactNumber(const Quantity& quantity);

  ExactNumber operator-() const;
  /// A number with no unit takes the other's, as it would a parameter's.
  ExactNumber operator+(const ExactNumber& other) const;
  ExactNumber operator*(const ExactNumber& other) const;
  ExactNumber operator/(const ExactNumber& other) const;

  /// Every digit of a whole number, or else the nearest double, and then the unit.
  /// parse_quantity reads it, unless the unit is one such as Hz^2.
  std::string to_string() const;

 private:
  using Integer =
      boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

  /// Powers of the base units. Hertz is seconds to the -1.
  struct Unit {
    int seconds = 0;
    int bytes = 0;

    bool operator==(const Unit&) const = default;
    std::string name() const;
  };

  ExactNumber(const Integer& numerator, const Integer& denominator, Unit unit);
  std::string digits() const;

  // In lowest terms, with a denominator above 0.
  Integer numerator_;
  Integer denominator_ = 1;
  Unit unit_;
};

}  // namespace millrace
