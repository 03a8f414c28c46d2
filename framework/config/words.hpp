#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

using Words = std::vector<std::string>;

std::string lower_case(std::string_view word);
/// Leaves out empty pieces.
Words split(std::string_view list, char separator);
std::string join(const Words& words, std::string_view separator = ", ");

/// The end of a message about an unknown word: "; did you mean 'size'?", or else the known ones.
std::string suggest(std::string_view unknown, const Words& known);

}  // namespace millrace
