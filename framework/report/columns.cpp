#include "report/columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace millrace {
namespace {

/// Counts UTF-8 characters.
std::size_t width(const std::string& cell) {
  return std::ranges::count_if(cell, [](unsigned char c) { return (c & 0xc0U) != 0x80U; });
}

/// The length of the character that the text starts with, and its code. The length is 0 if that is not UTF-8.
std::pair<std::size_t, char32_t> decode(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  const std::size_t length = std::countl_one(first);
  if (length == 0) return {1, first};
  if (length == 1 || length > std::min<std::size_t>(4, bytes.size())) return {};
  char32_t code = first & (0x7fU >> length);
  for (const unsigned char next : bytes.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) return {};
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 3> lowest{0x80, 0x800, 0x10000};
  return {code >= lowest.at(length - 2) && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0, code};
}

std::string write_out(std::string_view raw, bool controls_too) {
  std::string shown;
  while (!raw.empty()) {
    const auto [length, code] = decode(raw);
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool is_kept = length > 0 && (!controls_too || !is_control);
    shown +=
        is_kept ? std::string(raw.substr(0, length)) : fmt::format("\\x{:02x}", static_cast<unsigned char>(raw[0]));
    raw.remove_prefix(is_kept ? length : 1);
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view raw) { return write_out(raw, true); }
std::string as_utf8(std::string_view raw) { return write_out(raw, false); }

std::string clipped(const std::string& line, std::size_t most) {
  std::size_t end = 0;
  for (; end < line.size() && most > 0; --most)
    end += std::max<std::size_t>(decode(std::string_view(line).substr(end)).first, 1);
  return line.substr(0, end);
}

std::string columns(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Strings& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths[i], width(printable(row[i])));
  }
  std::string table;
  for (const Strings& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string gap(widths[i] - width(cell), ' ');
      line += alignment[i] == 'r' ? gap + cell : cell + gap;
      line += "  ";
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace millrace
