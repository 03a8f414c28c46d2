#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/strings.hpp"

namespace millrace {

/// Text with its control characters, and bytes that are not UTF-8, written out, so that a user's names cannot drive the
/// terminal.
std::string printable(std::string_view raw);
/// Only the latter.
std::string as_utf8(std::string_view raw);

/// No more than `most` characters of a line.
std::string clipped(const std::string& line, std::size_t most);

/// Lines up rows of cells. `alignment` has 'l' or 'r' for each column.
std::string columns(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent = "");

}  // namespace millrace
