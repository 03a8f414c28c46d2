#include "report/table.hpp"

#include <algorithm>

#include "report/printable.hpp"

namespace millrace {

std::string format_table(const std::vector<Strings>& rows, std::string_view alignment, std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Strings& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths[i], character_count(printable(row[i])));
  }
  std::string table;
  for (const Strings& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string gap(widths[i] - character_count(cell), ' ');
      line += alignment[i] == 'r' ? gap + cell : cell + gap;
      line += "  ";
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace millrace
