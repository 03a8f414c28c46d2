// Makes names and messages safe to show. They may hold any bytes, as a file's name may.
#pragma once

#include <string>
#include <string_view>

namespace millrace {

/// Writes each byte that is not part of a UTF-8 character as \xNN.
std::string as_utf8(std::string_view raw);
/// Does that to control characters too, so that a name cannot drive the terminal.
std::string printable(std::string_view raw);

/// How many characters UTF-8 text has.
std::size_t character_count(std::string_view utf8);
/// The first `most` characters of the line.
std::string truncated(std::string_view line, std::size_t most);

}  // namespace millrace
