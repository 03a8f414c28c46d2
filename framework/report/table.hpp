// Formats tables of plain text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/strings.hpp"

namespace millrace {

/// Lines up rows of cells. `alignment` has 'l' or 'r' for each column.
std::string format_table(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent = "");

}  // namespace millrace
