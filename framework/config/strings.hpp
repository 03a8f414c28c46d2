// Small operations on strings, and spelling suggestions for messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

using Strings = std::vector<std::string>;

/// Changes only A to Z, whatever the program's locale.
std::string lower_case(std::string_view word);
/// Splits at each separator, and leaves out empty pieces.
Strings split(std::string_view list, char separator);
std::string join(const Strings& parts, std::string_view separator = ", ");

/// The end of a message about an unknown word: "; did you mean 'size'?", or else a list of the known ones.
std::string suggest(std::string_view unknown, const Strings& known);

}  // namespace millrace
