#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <complex>
#include <filesystem>
#include <initializer_list>
#include <millrace/stage/dtype.hpp>
#include <millrace/stage/error.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace millrace {

/// A parameter's value: a bool, a number, a text, a Dtype, or a list or range of values.
class Yaml {
 public:
  template <class T>
    requires(!std::is_same_v<T, Yaml>)
  Yaml(const T& value) : text_(write(value)) {}
  Yaml(std::initializer_list<Yaml> list) : text_(write(list)) {}

  static Yaml map(std::initializer_list<std::pair<std::string_view, Yaml>> items) {
    std::string all;
    for (const auto& [key, value] : items) all += (all.empty() ? "" : ", ") + write(key) + ": " + value.text_;
    Yaml made(0);
    made.text_ = "{" + all + "}";
    return made;
  }

  const std::string& str() const { return text_; }

 private:
  static std::string quote(std::string_view words) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string quoted = "\"";
    for (const char c : words) {
      if (c >= 0 && c < ' ') {
        quoted += {'\\', 'x', digits[c / 16], digits[c % 16]};
      } else {
        quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
      }
    }
    return quoted + '"';
  }

  template <class T>
  static std::string write(const std::complex<T>& value) {
    return write(value.real()) + (std::signbit(value.imag()) ? "" : "+") + write(value.imag()) + "j";
  }

  template <class T>
  static std::string write(const T& value) {
    if constexpr (std::is_same_v<T, Yaml>) {
      return value.text_;
    } else if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::array<char, 64> digits{};
      // A float's shortest digits would be another number as a double.
      const std::conditional_t<std::is_same_v<T, float>, double, T> exact = value;
      return {digits.data(), std::to_chars(digits.begin(), digits.end(), exact).ptr};
    } else if constexpr (std::is_same_v<T, Dtype>) {
      return text(value);
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      return quote(value.native());
    } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      return quote(value);
    } else {
      static_assert(std::ranges::range<T>, "this type cannot be a parameter's value");
      std::string all;
      for (const auto& item : value) all += (all.empty() ? "" : ", ") + write(item);
      return "[" + all + "]";
    }
  }

  std::string text_;
};

}  // namespace millrace
