// The arithmetic inside ${...}: + - * / and brackets, on numbers and variables that may have units.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "config/node.hpp"
#include "config/strings.hpp"

namespace millrace {

/// The names that a formula uses. A hyphen is part of a name if that makes a variable's name, and else a minus.
Strings names_in_arithmetic(const std::string& formula, const std::function<bool(const std::string&)>& is_variable);

/// Works in exact fractions, and gives a value such as "512" or "1200000 Hz". `operands` has the value of each name.
/// Throws std::runtime_error with the cause.
Node evaluate_arithmetic(const std::string& formula, const std::map<std::string, const Node*>& operands);

}  // namespace millrace
