#include "report/columns.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace millrace {
namespace {

/// Counts UTF-8 characters.
std::size_t width(const std::string& cell) {
  return std::ranges::count_if(cell, [](unsigned char c) { return (c & 0xc0U) != 0x80U; });
}

}  // namespace

std::string printable(std::string_view raw) {
  std::string shown;
  for (const unsigned char c : raw)
    shown += c < 0x20 || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  return shown;
}

std::string columns(const std::vector<Words>& rows, std::string_view alignment, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Words& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths[i], width(printable(row[i])));
  }
  std::string table;
  for (const Words& row : rows) {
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
