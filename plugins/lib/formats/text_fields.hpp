// Reading the lines, numbers and keywords of a header that is text.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <millrace/stage/error.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

inline std::string_view trimmed(std::string_view written, std::string_view blanks = " \t\r") {
  written.remove_prefix(std::min(written.find_first_not_of(blanks), written.size()));
  return written.substr(0, written.find_last_not_of(blanks) + 1);
}

/// Removes the first line, and returns it without its end.
inline std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  return line;
}

/// Parses a number. Returns nothing unless the whole text is one.
template <class T>
std::optional<T> parse_number(std::string_view written) {
  if (written.starts_with('+') && !written.starts_with("+-")) written.remove_prefix(1);
  T number{};
  const auto [rest, error] = std::from_chars(written.data(), written.data() + written.size(), number);
  return error == std::errc{} && rest == written.data() + written.size() ? std::optional(number) : std::nullopt;
}

/// Text from a file, in quotes, cut short and with unprintable bytes replaced, so that a message can show it.
std::string quote_for_message(std::string_view written);

/// A header of keys with written values. The getters throw on a value that is not what it should be,
/// and on a missing key that has no fallback.
struct Keywords {
  std::map<std::string, std::string, std::less<>> values;

  bool has(std::string_view key) const { return values.contains(key); }
  /// The key's value, or an empty string if it is missing.
  std::string word(std::string_view key) const { return has(key) ? values.find(key)->second : ""; }
  double real(std::string_view key, std::optional<double> fallback = {}) const;
  std::int64_t integer(std::string_view key, std::int64_t min, std::int64_t max,
                       std::optional<std::int64_t> fallback = {}) const;
};

}  // namespace millrace
