#include "report/printable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

namespace millrace {
namespace {

namespace utf = boost::locale::utf;

struct Character {
  std::string_view bytes;
  utf::code_point code;  ///< utf::illegal for a byte that is not part of a character.
};

/// Removes the first character from text that is not empty.
Character take_character(std::string_view& rest) {
  const auto* end = rest.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(end, rest.end());
  const Character first =
      utf::is_valid_codepoint(code) ? Character{{rest.begin(), end}, code} : Character{rest.substr(0, 1), utf::illegal};
  rest.remove_prefix(first.bytes.size());
  return first;
}

std::string escape_bytes(std::string_view raw, bool controls_too) {
  std::string shown;
  while (!raw.empty()) {
    const auto [bytes, code] = take_character(raw);
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    if (code == utf::illegal || (controls_too && is_control)) {
      for (const unsigned char byte : bytes) shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += bytes;
    }
  }
  return shown;
}

}  // namespace

std::string as_utf8(std::string_view raw) { return escape_bytes(raw, false); }
std::string printable(std::string_view raw) { return escape_bytes(raw, true); }

std::size_t character_count(std::string_view utf8) {
  return std::ranges::count_if(utf8, utf::utf_traits<char>::is_lead);
}

std::string truncated(std::string_view line, std::size_t most) {
  std::string_view rest = line;
  for (; !rest.empty() && most > 0; --most) take_character(rest);
  return {line.begin(), rest.begin()};
}

}  // namespace millrace
