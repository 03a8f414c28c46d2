// Parses a formula into a Program.
#pragma once

#include <string>
#include <vector>

#include "lib/jit/program.hpp"

namespace millrace {

/// An input or constant that a formula may name. A load refers to it by its place in the list.
struct Symbol {
  std::string name;
  bool is_complex = false;
};

/// Reads a formula in Python's syntax. Throws, with the column of the mistake.
Program parse_formula(const std::string& formula, const std::vector<Symbol>& symbols);

}  // namespace millrace
