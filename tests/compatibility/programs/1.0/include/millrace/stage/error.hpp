#pragma once

#include <locale>
#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

namespace millrace {

/// Joins anything printable into a string, whatever the program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  // Or it would give a part of the text when memory runs out.
  out.exceptions(std::ios::badbit);
  out.imbue(std::locale::classic());
  out.precision(15);
  (out << ... << parts);
  return out.str();
}

/// A stage may throw any exception. This one also points the user at a parameter's line.
struct ParamError : std::runtime_error {
  template <class... Parts>
  explicit ParamError(std::string name, const Parts&... message)
      : std::runtime_error(text(message...)), param(std::move(name)) {}

  std::string param;
};

/// Throws a std::runtime_error made of the parts.
template <class... Parts>
[[noreturn]] void fail(const Parts&... message) {
  throw std::runtime_error(text(message...));
}

namespace detail {

inline const char* cause_of(const std::exception& failure) {
  return dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ? "out of host memory" : failure.what();
}

}  // namespace detail
}  // namespace millrace
